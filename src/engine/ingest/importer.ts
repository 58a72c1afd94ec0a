import { LRUCache } from "lru-cache";
import type { Identifier, KeyOf } from "../../core/identity/identifier.ts";
import type { Erased } from "../storage/erasures.ts";
import type { EncodedEvent } from "../storage/event-encoder.ts";
import type { LinkTable } from "../storage/link-table.ts";
import type { LinkRow } from "../storage/links.ts";
import { DuplicateFinder, type SearchedTables } from "./duplicate-finder.ts";
import type { Candidate, PreparedEvents } from "./event-preparer.ts";
import type { Ingest, Receipt } from "./ingest.ts";

/** Each import's duplicate finder takes 48 MB. An import that is forgotten gets a new one, which only costs reads. */
const REMEMBERED_IMPORTS = 3;
const IDLE_MS = 30_000;

export type ImportCounts = Record<"stored" | "repeated" | "excluded" | "erased", number>;

export interface ImportReceipt extends ImportCounts {
  rejected: Receipt["rejected"];
}

/** An import's requests are numbered in order, and each is sent once the one before it has been answered. */
export interface ImportRequest {
  importId: string;
  sequence: number;
}

export interface ImporterParts {
  links: LinkTable;
  keyOf: KeyOf;
  erased: Erased;
}

/** An import that is between two requests. */
interface WaitingImport {
  finder: DuplicateFinder;
  nextSequence: number;
}

/** Stores the events of files, leaving out those that the store already has. */
export class Importer {
  readonly #parts: ImporterParts;
  readonly #ingest: Ingest;
  readonly #searched: SearchedTables;
  readonly #waiting = new LRUCache<string, WaitingImport>({
    max: REMEMBERED_IMPORTS,
    ttl: IDLE_MS,
    ttlAutopurge: true,
  });

  constructor(parts: ImporterParts, ingest: Ingest, searched: SearchedTables) {
    this.#searched = searched;
    this.#parts = parts;
    this.#ingest = ingest;
  }

  async add(
    { importId, sequence }: ImportRequest,
    pieces: AsyncIterable<PreparedEvents>,
  ): Promise<ImportReceipt> {
    const waiting = this.#waiting.get(importId);
    // If this request fails, the finder may be left half updated, so it is kept only after success.
    this.#waiting.delete(importId);
    // A gap in the sequence means that another server has stored events which the old finder does not know.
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
    this.#waiting.set(importId, { finder, nextSequence: sequence + 1 });
    return receipt;
  }

  #isErased(encodedEvent: EncodedEvent): boolean {
    const { erased, keyOf } = this.#parts;
    return !erased.isEmpty && erased.drops(keyOf(encodedEvent.identifiers[0] as Identifier), encodedEvent);
  }

  /** The duplicates that must be stored after all, because they make a new link or give a link an earlier time. */
  async #withNewLinks(duplicates: Candidate[]): Promise<Set<Candidate>> {
    const { keyOf } = this.#parts;
    const links = duplicates.flatMap((duplicate) => {
      const [anchor, ...others] = duplicate.encodedEvent.identifiers as [Identifier, ...Identifier[]];
      return others.map((other) => ({ duplicate, key: keyOf(other), anchor }));
    });
    const stored = await this.#parts.links.incomingLinks(links);
    const isKnown = ({ duplicate }: (typeof links)[number], row: LinkRow | undefined): boolean =>
      row !== undefined && (row.time ?? 0) <= duplicate.encodedEvent.time;
    return new Set(
      links.filter((link, index) => !isKnown(link, stored[index])).map(({ duplicate }) => duplicate),
    );
  }
}
