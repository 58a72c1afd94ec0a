import { compareText } from "../../../core/json.ts";
import { assert } from "../../../util/assert.ts";
import { groupsOf } from "../../../util/groups.ts";
import type { Branch } from "../../storage/node-table.ts";
import type { Nodes } from "./nodes.ts";

export type Item<Value> = [key: string, value: Value];

export interface TreeShape {
  leafItems: number;
  branches: number;
}

export interface Summarizer<Value, Summary> {
  ofValues(values: Value[]): Summary;
  merge(summaries: Summary[]): Summary;
}

/** From `from`, up to but not including `until`. */
export interface KeyRange {
  from: string;
  until: string;
}

/**
 * A copy-on-write B-tree whose branches carry summaries. The summary of any range of keys is that of
 * a few whole branches, plus the items of the leaves that the range's two ends cut.
 */
export class Tree<Value, Summary> {
  readonly root: Branch<Summary>[];
  readonly #nodes: Nodes;
  readonly #summarizer: Summarizer<Value, Summary>;

  constructor(nodes: Nodes, summarizer: Summarizer<Value, Summary>, root: Branch<Summary>[] = []) {
    this.#nodes = nodes;
    this.#summarizer = summarizer;
    this.root = root;
  }

  /**
   * Summaries that together cover the range, except for the keys in `except`.
   * `meet` is called with some keys from the range's start on, and the first such key in the tree is always among them.
   */
  async summaries(
    range: KeyRange,
    except: string[],
    meet: (key: string) => void,
    branches: Branch<Summary>[] = this.root,
  ): Promise<Summary[]> {
    const whole: Summary[] = [];
    const cut: Promise<Summary[]>[] = [];
    for (const branch of branches) {
      const [first, last, , , summary] = branch;
      if (first >= range.from) meet(first);
      if (last < range.from || first >= range.until) continue;
      const holes = except.filter((key) => key >= first && key <= last);
      if (first >= range.from && last < range.until && holes.length === 0) whole.push(summary);
      else cut.push(this.#summariesWithin(branch, range, holes, meet));
    }
    return whole.concat(...(await Promise.all(cut)));
  }

  /** The items with these keys, or all of them. */
  async items(keys?: string[], branches: Branch<Summary>[] = this.root): Promise<Item<Value>[]> {
    const found = branches.map(async (branch): Promise<Item<Value>[]> => {
      const [first, last, , height] = branch;
      const inside = keys?.filter((key) => key >= first && key <= last);
      if (inside?.length === 0) return [];
      if (height > 0) return this.items(inside, await this.#children(branch));
      return (await this.#leaf(branch)).filter(([key]) => inside?.includes(key) ?? true);
    });
    return (await Promise.all(found)).flat();
  }

  /** The last `limit` items before a key, last first. */
  async lastBefore(
    before: string,
    limit: number,
    branches: Branch<Summary>[] = this.root,
  ): Promise<Item<Value>[]> {
    const found: Item<Value>[] = [];
    for (const branch of branches.toReversed()) {
      const [first, , , height] = branch;
      if (found.length >= limit) break;
      if (first >= before) continue;
      const items =
        height > 0
          ? await this.lastBefore(before, limit - found.length, await this.#children(branch))
          : (await this.#leaf(branch)).filter(([key]) => key < before).reverse();
      found.push(...items);
    }
    return found.slice(0, limit);
  }

  /** The first `limit` items after a key. */
  async firstAfter(
    after: string,
    limit: number,
    branches: Branch<Summary>[] = this.root,
  ): Promise<Item<Value>[]> {
    const found: Item<Value>[] = [];
    for (const branch of branches) {
      const [, last, , height] = branch;
      if (found.length >= limit) break;
      if (last <= after) continue;
      const items =
        height > 0
          ? await this.firstAfter(after, limit - found.length, await this.#children(branch))
          : (await this.#leaf(branch)).filter(([key]) => key > after);
      found.push(...items);
    }
    return found.slice(0, limit);
  }

  /** Resolves to the root after the changes. A value of undefined removes its key. Keys before `floor` may be dropped. */
  async edit(
    changes: Map<string, Value | undefined>,
    shape: TreeShape,
    floor: string = "",
  ): Promise<Branch<Summary>[]> {
    const sorted = [...changes].filter(([key]) => key >= floor).sort(byKey);
    const edit: Edit = { shape, floor };
    let root =
      this.root.length > 0 ? await this.#editAll(this.root, sorted, edit) : this.#editLeaf([], sorted, edit);
    while (root.length > shape.branches) root = this.#packBranches(root, shape);
    assert(isInOrder(root), "a tree's branches cover ranges of keys that are in order and do not overlap");
    return root;
  }

  discard(): Promise<void> {
    return this.visit((name) => this.#nodes.discard(name));
  }

  /** Calls `meet` with the name of every node. It reads no leaf. */
  async visit(meet: (name: string) => void, branches: Branch<Summary>[] = this.root): Promise<void> {
    for (const branch of branches) {
      meet(branch[2]);
      if (branch[3] > 0) await this.visit(meet, await this.#children(branch));
    }
  }

  async #summariesWithin(
    branch: Branch<Summary>,
    range: KeyRange,
    holes: string[],
    meet: (key: string) => void,
  ): Promise<Summary[]> {
    if (branch[3] > 0) return this.summaries(range, holes, meet, await this.#children(branch));
    const items = await this.#leaf(branch);
    const [earliest] = items.find(([key]) => key >= range.from) ?? [];
    if (earliest !== undefined) meet(earliest);
    const inside = items.filter(([key]) => key >= range.from && key < range.until && !holes.includes(key));
    return [this.#summarizer.ofValues(inside.map(([, value]) => value))];
  }

  async #editAll(
    branches: Branch<Summary>[],
    changes: Item<Value | undefined>[],
    edit: Edit,
  ): Promise<Branch<Summary>[]> {
    const shares = branches.map((): Item<Value | undefined>[] => []);
    let share = 0;
    for (const change of changes) {
      while (share + 1 < branches.length && (branches[share + 1] as Branch<Summary>)[0] <= change[0]) share++;
      shares[share]?.push(change);
    }
    const edited = branches.map((branch, index) => this.#editOne(branch, shares[index] ?? [], edit));
    return (await Promise.all(edited)).flat();
  }

  async #editOne(
    branch: Branch<Summary>,
    changes: Item<Value | undefined>[],
    edit: Edit,
  ): Promise<Branch<Summary>[]> {
    const [, last, node, height] = branch;
    const hasExpired = last < edit.floor;
    if (changes.length === 0 && !hasExpired) return [branch];
    this.#nodes.discard(node);
    if (height === 0) return this.#editLeaf(hasExpired ? [] : await this.#leaf(branch), changes, edit);
    return this.#packBranches(await this.#editAll(await this.#children(branch), changes, edit), edit.shape);
  }

  #editLeaf(
    items: Item<Value>[],
    changes: Item<Value | undefined>[],
    { shape, floor }: Edit,
  ): Branch<Summary>[] {
    const kept = [...new Map([...items, ...changes])]
      .filter((item): item is Item<Value> => item[1] !== undefined && item[0] >= floor)
      .sort(byKey);
    return groupsOf(kept, shape.leafItems).map((leaf) => [
      (leaf[0] as Item<Value>)[0],
      (leaf.at(-1) as Item<Value>)[0],
      this.#nodes.create(leaf),
      0,
      this.#summarizer.ofValues(leaf.map(([, value]) => value)),
    ]);
  }

  #packBranches(branches: Branch<Summary>[], shape: TreeShape): Branch<Summary>[] {
    return groupsOf(branches, shape.branches).map((children) => {
      const [first, , , height] = children[0] as Branch<Summary>;
      const [, last] = children.at(-1) as Branch<Summary>;
      const summary = this.#summarizer.merge(children.map((child) => child[4]));
      return [first, last, this.#nodes.create(children), height + 1, summary];
    });
  }

  #leaf([, , node]: Branch<Summary>): Promise<Item<Value>[]> {
    return this.#nodes.load(node);
  }

  #children([, , node]: Branch<Summary>): Promise<Branch<Summary>[]> {
    return this.#nodes.load(node);
  }
}

interface Edit {
  shape: TreeShape;
  floor: string;
}

function isInOrder(branches: Branch<unknown>[]): boolean {
  return branches.every(
    ([first], index) => index === 0 || (branches[index - 1] as Branch<unknown>)[1] < first,
  );
}

export function byKey([a]: Item<unknown>, [b]: Item<unknown>): number {
  return compareText(a, b);
}
