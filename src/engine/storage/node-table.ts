import { randomBytes } from "node:crypto";
import { type Mutation, type Store, scanPages } from "../../core/store.ts";
import { sequenceIdAt } from "./sequence-ids.ts";

/** A node's name begins with this much of a sequence id, which is enough for a store to split a partition by time. */
const TIME_DIGITS = 5;
const PAGE_ROWS = 64;

/** A reference to a child node, with all that a read needs in order to skip the node. Leaves have height 0. */
export type Branch<Summary> = [first: string, last: string, node: string, height: number, summary: Summary];

/** The `nodes` table, which holds the nodes of each rollup's trees. A node is never changed once it is written. */
export class NodeTable {
  readonly #store: Store;

  constructor(store: Store) {
    this.#store = store;
  }

  async read<Content>(anchorKey: string, name: string): Promise<Content | undefined> {
    const [value] = await this.#store.get([{ table: "nodes", partition: anchorKey, key: name }]);
    return value === undefined ? undefined : JSON.parse(value);
  }

  async names(anchorKey: string): Promise<string[]> {
    const names: string[] = [];
    for await (const rows of scanPages(this.#store, { table: "nodes", partition: anchorKey }, PAGE_ROWS))
      for (const { key } of rows) names.push(key);
    return names;
  }

  removeAll(anchorKey: string): Promise<void> {
    return this.#store.deleteRange({ table: "nodes", partition: anchorKey });
  }
}

/** A prefix for the names of one edit's nodes. No other edit has the same one. */
export function newNodePrefix(now: number): string {
  return sequenceIdAt(now).slice(0, TIME_DIGITS) + randomBytes(9).toString("base64url");
}

export function nodeRow(anchorKey: string, name: string, content: unknown): Mutation {
  return { table: "nodes", partition: anchorKey, key: name, value: JSON.stringify(content) };
}

export function nodeRemoval(anchorKey: string, name: string): Mutation {
  return { table: "nodes", partition: anchorKey, key: name, value: undefined };
}
