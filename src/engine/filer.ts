import { Batcher } from "../core/batcher.ts";
import type { Identifier, KeyOf } from "../core/identity/identifier.ts";
import type { Mutation, Store } from "../core/store.ts";
import { linkRow, nameRow } from "./links.ts";
import { encodeRow, queueRow, weightOf } from "./queue-rows.ts";
import type { Stamp, Stamps } from "./stamps.ts";
import { mustWait, myTurnAgain } from "./turns.ts";
import type { Touched, WorkLog } from "./work-log.ts";
import { WrittenRows } from "./written-rows.ts";

const MAX_ROW_EVENTS = 64;
const MAX_ROW_CHARACTERS = 64 * 1024;

export interface Filing {
  /** The anchor comes first. */
  identifiers: Identifier[];
  encoded: string;
}

/** An identifier in one commit, where it is hashed only once. */
interface Met {
  identifier: Identifier;
  key: string;
  row: OpenRow | undefined;
  lastLinked: Met | undefined;
}

interface OpenRow {
  anchorKey: string;
  stamp: Stamp;
  events: string[];
  characters: number;
}

/**
 * Appends events to their anchors' queues and writes their links, reading nothing. Commits run one at
 * a time, so rows become visible in the order of their stamps, which is what makes a watermark safe.
 */
export class Filer {
  readonly #store: Store;
  readonly #keyOf: KeyOf;
  readonly #stamps: Stamps;
  readonly #work: WorkLog;
  readonly #commits = new Batcher<Filing[]>((requests) => this.#commit(requests));
  readonly #written = new WrittenRows();

  constructor(store: Store, keyOf: KeyOf, stamps: Stamps, work: WorkLog) {
    this.#store = store;
    this.#keyOf = keyOf;
    this.#stamps = stamps;
    this.#work = work;
  }

  async file(filings: Filing[]): Promise<void> {
    if (filings.length > 0) await this.#commits.submit(filings);
  }

  idle(): Promise<void> {
    return this.#commits.idle();
  }

  async #commit(requests: Filing[][]): Promise<void> {
    if (mustWait()) await myTurnAgain();
    try {
      await this.#store.write(this.#mutationsFor(requests));
      this.#work.noteWritten();
    } catch (error) {
      this.#written.clear();
      throw error;
    }
  }

  #mutationsFor(requests: Filing[][]): Mutation[] {
    const mutations: Mutation[] = [];
    const commitStamp = this.#stamps.next();
    const rows: OpenRow[] = [];
    const met = new Map<Identifier, Met>();
    const meet = (identifier: Identifier): Met => {
      let known = met.get(identifier);
      if (!known) {
        known = { identifier, key: this.#keyOf(identifier), row: undefined, lastLinked: undefined };
        met.set(identifier, known);
        if (this.#written.add(known.key, known.key)) mutations.push(nameRow(known.key, identifier));
      }
      return known;
    };

    for (const filings of requests) {
      for (const { identifiers, encoded } of filings) {
        const anchor = meet(identifiers[0] as Identifier);
        let { row } = anchor;
        if (!row || row.events.length === MAX_ROW_EVENTS || row.characters > MAX_ROW_CHARACTERS) {
          row = {
            anchorKey: anchor.key,
            stamp: row ? this.#stamps.next() : commitStamp,
            events: [],
            characters: 0,
          };
          anchor.row = row;
          rows.push(row);
        }
        row.events.push(encoded);
        row.characters += encoded.length;
        for (let place = 1; place < identifiers.length; place++) {
          this.#link(anchor, meet(identifiers[place] as Identifier), row.stamp, mutations);
        }
      }
    }

    for (const { anchorKey, stamp, events } of rows) {
      const { table, partition, key } = queueRow(anchorKey, stamp);
      mutations.push({ table, partition, key, value: encodeRow(events) });
    }
    const touched = rows.map((row): Touched => [row.anchorKey, weightOf(row.events.length, row.characters)]);
    mutations.push(this.#work.entry(commitStamp, touched), this.#stamps.record());
    return mutations;
  }

  #link(anchor: Met, other: Met, stamp: Stamp, mutations: Mutation[]): void {
    if (other.lastLinked === anchor) return;
    other.lastLinked = anchor;
    if (!this.#written.add(anchor.key, other.key)) return;
    mutations.push(
      linkRow(anchor.key, other.identifier, stamp),
      linkRow(other.key, anchor.identifier, stamp),
    );
  }
}
