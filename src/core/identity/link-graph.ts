import type { Identifier } from "./identifier.ts";
import type { IdentifierType, IdentityRules } from "./rules.ts";

/** What is stored at one identifier. */
export interface Neighbourhood {
  /**
   * The identifiers that events have linked to this one. For each type, the list has either all of them, or more than
   * the type's limit even without those in `unlinked`. Identifiers of a weaker kind are the earliest linked, in
   * order.
   */
  linked: Identifier[];
  /** The identifiers that an operator has merged with this one. */
  merged: Identifier[];
  unlinked: Identifier[];
}

type Pairs = Map<Identifier, Set<Identifier>>;

/**
 * The part of the link graph that has been read so far. A question about an identifier that has not been read adds it
 * to `wanted`. The caller reads those and asks again, until nothing is wanted and the answer is final.
 */
export class LinkGraph {
  readonly wanted = new Set<Identifier>();
  readonly rules: IdentityRules;
  readonly #read = new Set<Identifier>();
  /** For each identifier, its neighbours by type. */
  readonly #links = new Map<Identifier, Map<IdentifierType, Set<Identifier>>>();
  /**
   * For each group in `#links` that is over its limit, the neighbours whose links still count. Adding or removing a
   * link clears it.
   */
  readonly #earliest = new Map<Set<Identifier>, Set<Identifier>>();
  readonly #merged: Pairs = new Map();
  readonly #unlinked: Pairs = new Map();

  constructor(rules: IdentityRules) {
    this.rules = rules;
  }

  /** Each link is recorded in both directions, since it may have been written between the reads of its two ends. */
  add(identifier: Identifier, { linked, merged, unlinked }: Neighbourhood): void {
    this.#read.add(identifier);
    this.wanted.delete(identifier);
    for (const other of merged) this.merge(identifier, other);
    for (const other of unlinked) this.unlink(identifier, other);
    // The identifier's own rows give its links in order. A link that only the other end knows of is newer than this
    // read, so it goes last.
    const knownElsewhere = [...(this.#links.get(identifier)?.values() ?? [])].flatMap((group) => [...group]);
    this.#links.delete(identifier);
    this.#earliest.clear();
    for (const other of [...linked, ...knownElsewhere]) {
      if (this.#unlinked.get(identifier)?.has(other)) continue;
      this.#linkedOfType(identifier, other).add(other);
      this.#linkedOfType(other, identifier).add(identifier);
    }
  }

  merge(a: Identifier, b: Identifier): void {
    pair(this.#merged, a, b);
  }

  unlink(a: Identifier, b: Identifier): void {
    pair(this.#unlinked, a, b);
    this.#earliest.clear();
    this.#linkedOfType(a, b).delete(b);
    this.#linkedOfType(b, a).delete(a);
  }

  /** The neighbours whose links count, which means that no limit at either end excludes them. */
  neighbours(identifier: Identifier): Identifier[] {
    if (!this.#require(identifier)) return [];
    const standing: Identifier[] = [];
    for (const group of this.#links.get(identifier)?.values() ?? []) {
      for (const neighbour of group) {
        if (this.limitOn(identifier, neighbour)) break;
        if (this.#require(neighbour) && !this.limitOn(neighbour, identifier)) standing.push(neighbour);
      }
    }
    return this.#merged.has(identifier)
      ? [...new Set([...standing, ...this.mergedWith(identifier)])]
      : standing;
  }

  mergedWith(identifier: Identifier): Identifier[] {
    return [...(this.#merged.get(identifier) ?? [])].filter(
      (other) => this.#require(other) && !this.#unlinked.get(identifier)?.has(other),
    );
  }

  /**
   * Why an identifier ignores its link to a neighbour, or undefined if it does not. It does so when it has too many
   * neighbours of that type. If the type is of a weaker kind, only the links past the limit are ignored (`limit`).
   * Otherwise all links to that type are ignored (`crowd`).
   */
  limitOn(identifier: Identifier, neighbour: Identifier): "limit" | "crowd" | undefined {
    const type = this.rules.typeOf(neighbour);
    const group = this.#links.get(identifier)?.get(type);
    if (!group || group.size <= type.limit) return undefined;
    if (this.rules.compareKinds(neighbour, identifier) <= 0) return "crowd";
    if (!this.#earliest.has(group)) this.#earliest.set(group, new Set([...group].slice(0, type.limit)));
    return this.#earliest.get(group)?.has(neighbour) ? undefined : "limit";
  }

  #require(identifier: Identifier): boolean {
    if (this.#read.has(identifier)) return true;
    this.wanted.add(identifier);
    return false;
  }

  #linkedOfType(identifier: Identifier, like: Identifier): Set<Identifier> {
    const byType = this.#links.get(identifier) ?? new Map<IdentifierType, Set<Identifier>>();
    const type = this.rules.typeOf(like);
    const group = byType.get(type) ?? new Set<Identifier>();
    this.#links.set(identifier, byType.set(type, group));
    return group;
  }
}

function pair(pairs: Pairs, a: Identifier, b: Identifier): void {
  pairs.set(a, (pairs.get(a) ?? new Set<Identifier>()).add(b));
  pairs.set(b, (pairs.get(b) ?? new Set<Identifier>()).add(a));
}
