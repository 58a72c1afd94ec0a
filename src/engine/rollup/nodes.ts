import { randomBytes } from "node:crypto";
import { getOne, type Mutation, type Range, type RowKey, type Store } from "../../core/store.ts";

/** A head names a node that is not there. Usually a newer head has replaced it since it was read. */
export class StaleRollup extends Error {
  readonly node: RowKey;

  constructor(node: RowKey) {
    super(`The rollup of ${node.partition} has no node ${node.key}`);
    this.node = node;
  }
}

export function newName(): string {
  return randomBytes(9).toString("base64url");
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
  #editName: string | undefined;

  constructor(store: Store, anchorKey: string) {
    this.#store = store;
    this.#anchorKey = anchorKey;
  }

  async load<Content>(owner: string, name: string): Promise<Content> {
    const row = this.#row(owner, name);
    const value = await getOne(this.#store, row);
    if (value === undefined) throw new StaleRollup(row);
    return JSON.parse(value);
  }

  create(owner: string, content: unknown): string {
    this.#editName ??= newName();
    const name = this.#editName + this.created.length.toString(36);
    this.created.push({ ...this.#row(owner, name), value: JSON.stringify(content) });
    return name;
  }

  discard(owner: string, name: string): void {
    this.replaced.push({ ...this.#row(owner, name), value: undefined });
  }

  allOf(owner: string): Range {
    return { table: "nodes", partition: this.#anchorKey, after: `${owner}/`, before: `${owner}0` };
  }

  #row(owner: string, name: string): RowKey {
    return { table: "nodes", partition: this.#anchorKey, key: `${owner}/${name}` };
  }
}
