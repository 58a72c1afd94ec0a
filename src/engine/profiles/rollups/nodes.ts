import type { Mutation } from "../../../core/store.ts";
import { assert } from "../../../util/assert.ts";
import { type NodeTable, newNodePrefix, nodeRemoval, nodeRow } from "../../storage/node-table.ts";

/** A head disagrees with a node or a dedup entry that it relies on. Usually a newer head has replaced it since it was read. */
export class StaleRollup extends Error {
  readonly anchorKey: string;
  /** Names what the head disagrees with. */
  readonly mismatch: string;

  constructor(anchorKey: string, mismatch: string) {
    super(`The rollup of ${anchorKey} does not fit ${mismatch}`);
    this.anchorKey = anchorKey;
    this.mismatch = mismatch;
  }
}

/**
 * The nodes of one anchor's trees. A node never changes. An edit creates new nodes, and the old ones stay until a head
 * that no longer refers to them is in place, so a reader always sees one whole version.
 */
export class Nodes {
  /** The mutations that write the edit's new nodes. */
  readonly created: Mutation[] = [];
  /** The mutations that delete the nodes which the edit has replaced. */
  readonly replaced: Mutation[] = [];
  readonly #table: NodeTable;
  readonly #anchorKey: string;
  #prefix = "";

  constructor(table: NodeTable, anchorKey: string) {
    this.#table = table;
    this.#anchorKey = anchorKey;
  }

  async load<Content>(name: string): Promise<Content> {
    const content = await this.#table.read<Content>(this.#anchorKey, name);
    if (content === undefined) throw new StaleRollup(this.#anchorKey, `the node ${name}`);
    return content;
  }

  beginEdit(now: number): void {
    this.#prefix = newNodePrefix(now);
  }

  create(content: unknown): string {
    assert(this.#prefix !== "", "nodes are created only during an edit, which makes their names unique");
    const name = this.#nameOf(this.created.length);
    this.created.push(nodeRow(this.#anchorKey, name, content));
    return name;
  }

  discard(name: string): void {
    this.replaced.push(nodeRemoval(this.#anchorKey, name));
  }

  /** The mutations that delete the new nodes again, for an edit whose head was refused. */
  undoCreated(): Mutation[] {
    return this.created.map((_, index) => nodeRemoval(this.#anchorKey, this.#nameOf(index)));
  }

  #nameOf(index: number): string {
    return this.#prefix + index.toString(36);
  }
}
