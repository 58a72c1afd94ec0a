import type { Identifier, KeyOf } from "../../core/identity/identifier.ts";
import type { Erased } from "../storage/erasures.ts";
import type { EncodedEvent } from "../storage/event-encoder.ts";
import type { LinkTable } from "../storage/link-table.ts";
import type { LinkRow } from "../storage/links.ts";
import type { SearchedTables } from "./duplicate-finder.ts";
import { DuplicateFinder } from "./duplicate-finder.ts";
import type { Candidate, PreparedEvents } from "./event-preparer.ts";
import type { Ingest, Receipt } from "./ingest.ts";

/** Each takes 48 MB. One that is forgotten starts afresh, and only reads more. */
const REMEMBERED_IMPORTS = 3;
const IDLE_MS = 30_000;

export type ImportCounts = Record<"stored" | "repeated" | "excluded" | "erased", number>;

export interface ImportReceipt extends ImportCounts {
  rejected: Receipt["rejected"];
}

/** Which request of which import. They are numbered in turn, and each is sent when the last is answered. */
export interface Turn {
  importId: string;
  sequence: number;
}

export interface ImporterParts {
  links: LinkTable;
  keyOf: KeyOf;
  erased: Erased;
}

interface Waiting {
  finder: DuplicateFinder;
  nextSequence: number;
  timer: NodeJS.Timeout;
}

/** Stores the events of files, leaving out those that the store has. */
export class Importer {
  readonly #parts: ImporterParts;
  readonly #ingest: Ingest;
  readonly #searched: SearchedTables;
  readonly #waiting = new Map<string, Waiting>();

  constructor(parts: ImporterParts, ingest: Ingest, searched: SearchedTables) {
    this.#searched = searched;
    this.#parts = parts;
    this.#ingest = ingest;
  }

  async add({ importId, sequence }: Turn, pieces: AsyncIterable<PreparedEvents>): Promise<ImportReceipt> {
    const waiting = this.#take(importId);
    // After a gap, another server has stored events that this finder knows nothing of.
    const finder =
      waiting?.nextSequence === sequence
        ? waiting.finder
        : new DuplicateFinder(this.#searched, this.#parts.keyOf);
    const receipt: ImportReceipt = { stored: 0, repeated: 0, excluded: 0, erased: 0, rejected: [] };
    for await (const prepared of pieces) {
      const kept = prepared.candidates.filter(({ encodedEvent }) => !this.#isErased(encodedEvent));
      const fresh = await finder.newAmong(kept);
      const linking = await this.#withNewLinks(kept.filter((candidate) => !fresh.has(candidate)));
      const encodedEvents = kept
        .filter((each) => fresh.has(each) || linking.has(each))
        .map(({ encodedEvent }) => encodedEvent);
      const { rejected } = await this.#ingest.store({ ...prepared, encodedEvents });
      receipt.stored += fresh.size;
      receipt.repeated += kept.length - fresh.size;
      receipt.excluded += prepared.excluded;
      receipt.erased += prepared.candidates.length - kept.length;
      receipt.rejected = receipt.rejected.concat(rejected);
    }
    this.#keep(importId, finder, sequence + 1);
    return receipt;
  }

  #isErased(encodedEvent: EncodedEvent): boolean {
    const { erased, keyOf } = this.#parts;
    return !erased.isEmpty && erased.drops(keyOf(encodedEvent.identifiers[0] as Identifier), encodedEvent);
  }

  /** The links of every copy count, and so do their times. */
  async #withNewLinks(repeats: Candidate[]): Promise<Set<Candidate>> {
    const { keyOf } = this.#parts;
    const links = repeats.flatMap((repeat) => {
      const [anchor, ...others] = repeat.encodedEvent.identifiers as [Identifier, ...Identifier[]];
      return others.map((other) => ({ repeat, key: keyOf(other), anchor }));
    });
    const stored = await this.#parts.links.incomingLinks(links);
    const isKnown = ({ repeat }: (typeof links)[number], row: LinkRow | undefined): boolean =>
      row !== undefined && (row.time ?? 0) <= repeat.encodedEvent.time;
    return new Set(links.filter((link, index) => !isKnown(link, stored[index])).map(({ repeat }) => repeat));
  }

  #take(importId: string): Waiting | undefined {
    const waiting = this.#waiting.get(importId);
    clearTimeout(waiting?.timer);
    this.#waiting.delete(importId);
    return waiting;
  }

  #keep(importId: string, finder: DuplicateFinder, nextSequence: number): void {
    this.#take(importId);
    const timer = setTimeout(() => this.#take(importId), IDLE_MS).unref();
    this.#waiting.set(importId, { finder, nextSequence, timer });
    for (const oldest of [...this.#waiting.keys()].slice(0, -REMEMBERED_IMPORTS)) this.#take(oldest);
  }
}
