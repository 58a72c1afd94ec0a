import { type Identifier, typeNameOf } from "./identifier.ts";
import type { IdentityRules } from "./rules.ts";

/**
 * The part of the link graph that has been read so far. Asking about the rest notes it in `wanted`,
 * so a caller can read that too and ask again, until nothing is wanted and the answer is final.
 */
export class LinkGraph {
  readonly wanted = new Set<Identifier>();
  readonly rules: IdentityRules;
  readonly #read = new Set<Identifier>();
  /** For each identifier, its neighbours by type. */
  readonly #links = new Map<Identifier, Map<string, Set<Identifier>>>();

  constructor(rules: IdentityRules) {
    this.rules = rules;
  }

  /** `neighbours` is complete for each type, or holds more than the type's limit. */
  add(identifier: Identifier, neighbours: Identifier[]): void {
    this.#read.add(identifier);
    this.wanted.delete(identifier);
    for (const neighbour of neighbours) {
      // Both ways, since a link can be written between the reads of its two ends.
      this.#note(identifier, neighbour);
      this.#note(neighbour, identifier);
    }
  }

  /** The neighbours whose links no crowd, at either end, sets aside. */
  neighbours(identifier: Identifier): Identifier[] {
    if (!this.#require(identifier)) return [];
    const standing: Identifier[] = [];
    for (const group of this.#links.get(identifier)?.values() ?? []) {
      for (const neighbour of group) {
        if (this.#isCrowdFor(identifier, neighbour)) break;
        if (this.#require(neighbour) && !this.#isCrowdFor(neighbour, identifier)) standing.push(neighbour);
      }
    }
    return standing;
  }

  #isCrowdFor(identifier: Identifier, neighbour: Identifier): boolean {
    const linked = this.#links.get(identifier)?.get(typeNameOf(neighbour))?.size ?? 0;
    return linked > this.rules.typeOf(neighbour).limit;
  }

  #require(identifier: Identifier): boolean {
    if (this.#read.has(identifier)) return true;
    this.wanted.add(identifier);
    return false;
  }

  #note(identifier: Identifier, neighbour: Identifier): void {
    const byType = this.#links.get(identifier) ?? new Map<string, Set<Identifier>>();
    const type = typeNameOf(neighbour);
    this.#links.set(identifier, byType.set(type, (byType.get(type) ?? new Set<Identifier>()).add(neighbour)));
  }
}
