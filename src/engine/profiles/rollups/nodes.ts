import { randomBytes } from "node:crypto";
import { getOne, type Mutation, type RowKey, type Store } from "../../../core/store.ts";
import { sequenceIdAt } from "../../storage/sequence-ids.ts";

/** Enough of a stamp for a store to split a partition by. */
const TIME_DIGITS = 5;

/** A head does not fit a row that it relies on. Usually a newer head has replaced it since it was read. */
export class StaleRollup extends Error {
  readonly row: RowKey;

  constructor(row: RowKey) {
    super(`The rollup of ${row.partition} does not fit ${row.key} in ${row.table}`);
    this.row = row;
  }
}

/**
 * The nodes of one anchor's trees. A node never changes: an edit writes new ones, and the old stay
 * until a head that no longer names them is in place. So a reader always sees one whole version.
 */
export class Nodes {
  readonly created: Mutation[] = [];
  readonly replaced: Mutation[] = [];
  readonly #store: Store;
  readonly #anchorKey: string;
  #editName = "";

  constructor(store: Store, anchorKey: string) {
    this.#store = store;
    this.#anchorKey = anchorKey;
  }

  async load<Content>(name: string): Promise<Content> {
    const row = this.#row(name);
    const value = await getOne(this.#store, row);
    if (value === undefined) throw new StaleRollup(row);
    return JSON.parse(value);
  }

  beginEdit(now: number): void {
    this.#editName = sequenceIdAt(now).slice(0, TIME_DIGITS) + randomBytes(9).toString("base64url");
  }

  create(content: unknown): string {
    const name = this.#editName + this.created.length.toString(36);
    this.created.push({ ...this.#row(name), value: JSON.stringify(content) });
    return name;
  }

  discard(name: string): void {
    this.replaced.push({ ...this.#row(name), value: undefined });
  }

  #row(name: string): RowKey {
    return { table: "nodes", partition: this.#anchorKey, key: name };
  }
}
