/** The partitions of one table in a memtable. Each has the positions of its changes, in the order of their keys. */
export class PartitionIndex {
  readonly #positions = new Map<string, number[]>();
  /**
   * The names, by their first two characters. Names are mostly hashes, so the groups are small, and the names can be
   * listed in order without one long sort that would hold up the thread.
   */
  readonly #groups = new Map<number, string[]>();

  get(name: string): number[] | undefined {
    return this.#positions.get(name);
  }

  add(name: string, positions: number[]): void {
    this.#positions.set(name, positions);
    const group = groupOf(name);
    if (!this.#groups.get(group)?.push(name)) this.#groups.set(group, [name]);
  }

  /** The names in order, from `first` on. No partition may be added meanwhile. */
  *namesFrom(first: string): Generator<string, undefined> {
    const groups = [...this.#groups.keys()].filter((group) => group >= groupOf(first));
    for (const group of groups.sort((a, b) => a - b)) {
      for (const name of (this.#groups.get(group) as string[]).sort()) if (name >= first) yield name;
    }
  }
}

function groupOf(name: string): number {
  return (name.charCodeAt(0) << 8) | name.charCodeAt(1);
}
