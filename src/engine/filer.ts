import { LRUCache } from "lru-cache";
import { Batcher } from "../core/batcher.ts";
import type { Identifier, KeyOf } from "../core/identity/identifier.ts";
import type { Mutation, Store } from "../core/store.ts";
import { linkRow, nameRow } from "./links.ts";
import { encodeRow, queueRow } from "./queue-rows.ts";
import type { Stamp, Stamps } from "./stamps.ts";
import type { WorkLog } from "./work-log.ts";

const MAX_ROW_EVENTS = 64;
const MAX_ROW_CHARACTERS = 64 * 1024;
const REMEMBERED_IDENTIFIERS = 300_000;
const REMEMBERED_LINKS_EACH = 8;

export interface Filing {
  /** The anchor comes first. */
  identifiers: Identifier[];
  encoded: string;
}

/** An identifier whose name, and whose links to `linked`, are in the store already. */
interface Known {
  key: string;
  linked: Identifier[];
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
  readonly #known = new LRUCache<Identifier, Known>({ max: REMEMBERED_IDENTIFIERS });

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
    try {
      await this.#store.write(this.#mutationsFor(requests));
      this.#work.noteWritten();
    } catch (error) {
      this.#known.clear();
      throw error;
    }
  }

  #mutationsFor(requests: Filing[][]): Mutation[] {
    const mutations: Mutation[] = [];
    const commitStamp = this.#stamps.next();
    const rows: OpenRow[] = [];
    const openRows = new Map<string, OpenRow>();

    for (const filings of requests) {
      for (const { identifiers, encoded } of filings) {
        const anchor = this.#named(identifiers[0] as Identifier, mutations);
        let row = openRows.get(anchor.key);
        if (!row || row.events.length === MAX_ROW_EVENTS || row.characters > MAX_ROW_CHARACTERS) {
          row = {
            anchorKey: anchor.key,
            stamp: row ? this.#stamps.next() : commitStamp,
            events: [],
            characters: 0,
          };
          openRows.set(anchor.key, row);
          rows.push(row);
        }
        row.events.push(encoded);
        row.characters += encoded.length;
        this.#link(anchor, identifiers, row.stamp, mutations);
      }
    }

    for (const { anchorKey, stamp, events } of rows) {
      const { table, partition, key } = queueRow(anchorKey, stamp);
      mutations.push({ table, partition, key, value: encodeRow(events) });
    }
    const touched = rows.map(({ anchorKey, events }): [string, number] => [anchorKey, events.length]);
    mutations.push(this.#work.entry(commitStamp, touched), this.#stamps.record());
    return mutations;
  }

  #named(identifier: Identifier, mutations: Mutation[]): Known {
    let known = this.#known.get(identifier);
    if (!known) {
      known = { key: this.#keyOf(identifier), linked: [] };
      this.#known.set(identifier, known);
      mutations.push(nameRow(known.key, identifier));
    }
    return known;
  }

  #link(anchor: Known, identifiers: Identifier[], stamp: Stamp, mutations: Mutation[]): void {
    for (let place = 1; place < identifiers.length; place++) {
      const other = identifiers[place] as Identifier;
      if (anchor.linked.includes(other)) continue;
      anchor.linked = [other, ...anchor.linked.slice(0, REMEMBERED_LINKS_EACH - 1)];
      const otherKey = this.#named(other, mutations).key;
      mutations.push(
        linkRow(anchor.key, other, stamp),
        linkRow(otherKey, identifiers[0] as Identifier, stamp),
      );
    }
  }
}
