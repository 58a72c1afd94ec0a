/** The names of the events that something reads. */
export type NameSet = readonly string[] | "all";

/** An `event` option that is left out stands for every name. */
export function nameSetOf(option: string | string[] | undefined): NameSet {
  return option === undefined ? "all" : [option].flat();
}

export function unionOf(sets: NameSet[]): NameSet {
  return sets.includes("all") ? "all" : [...new Set(sets.flat())].sort();
}

export function hasName(set: NameSet, name: string): boolean {
  return set === "all" || set.includes(name);
}

export function overlap(a: NameSet, b: NameSet): boolean {
  if (a === "all") return b === "all" || b.length > 0;
  return a.some((name) => hasName(b, name));
}
