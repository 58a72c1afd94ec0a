import { randomBytes } from "node:crypto";
import { getOne, type Mutation, type Range, type RowKey, type Store } from "../../core/store.ts";

/** A node was deleted after its rollup's head was read. A newer head has replaced that one. */
export class StaleRollup extends Error {}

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
    const value = await getOne(this.#store, this.#row(owner, name));
    if (value === undefined) throw new StaleRollup();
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
