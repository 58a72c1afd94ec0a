import { mapAtMost } from "../core/groups.ts";
import type { Identifier, KeyOf } from "../core/identity/identifier.ts";
import { LinkGraph } from "../core/identity/link-graph.ts";
import type { IdentifierType, IdentityRules } from "../core/identity/rules.ts";
import { Stitcher } from "../core/identity/stitcher.ts";
import { getOne, type Mutation, type Range, type Store, scanOne } from "../core/store.ts";
import type { Stamp } from "./stamps.ts";

/** An identifier's partition of `links` holds this row, with its `type:value`, then a row for each neighbour. */
export const NAME_KEY = "#";

const FIRST_PAGE_ROWS = 64;
const PARALLEL_SCANS = 32;

export function nameRow(key: string, identifier: Identifier): Mutation {
  return { table: "links", partition: key, key: NAME_KEY, value: identifier };
}

/** `madeIn` is the stamp of a row, in the queue of the link's stronger end, with an event that made it. */
export function linkRow(key: string, neighbour: Identifier, madeIn: Stamp): Mutation {
  return { table: "links", partition: key, key: neighbour, value: madeIn };
}

export function neighboursOfType(key: string, type: string): Range {
  return { table: "links", partition: key, after: `${type}:`, before: `${type};` };
}

/** Reads as much of the link graph as a question about identity needs. */
export class Links {
  readonly #store: Store;
  readonly #rules: IdentityRules;
  readonly #keyOf: KeyOf;
  readonly #remembered: Map<string, Promise<Identifier[]>> | undefined;

  constructor(store: Store, rules: IdentityRules, keyOf: KeyOf, { remembers = false } = {}) {
    this.#remembered = remembers ? new Map() : undefined;
    this.#store = store;
    this.#rules = rules;
    this.#keyOf = keyOf;
  }

  async identifierWithKey(key: string): Promise<Identifier | undefined> {
    const identifier = await getOne(this.#store, { table: "links", partition: key, key: NAME_KEY });
    return identifier !== undefined && this.#rules.counts(identifier) ? identifier : undefined;
  }

  /** Takes one trip to the store for each level of links. */
  async ask<Answer>(
    question: (stitcher: Stitcher) => Answer,
    onVisit?: (key: string) => void,
  ): Promise<Answer> {
    const graph = new LinkGraph(this.#rules);
    for (;;) {
      const answer = question(new Stitcher(graph));
      if (graph.wanted.size === 0) return answer;
      await mapAtMost([...graph.wanted], PARALLEL_SCANS, async (identifier) => {
        const key = this.#keyOf(identifier);
        onVisit?.(key);
        graph.add(identifier, await this.neighboursOf(key));
      });
    }
  }

  neighboursOf(key: string): Promise<Identifier[]> {
    const neighbours = this.#remembered?.get(key) ?? this.#neighbours(key);
    this.#remembered?.set(key, neighbours);
    return neighbours;
  }

  async #neighbours(partition: string): Promise<Identifier[]> {
    const all = await this.#page({ table: "links", partition, after: NAME_KEY }, FIRST_PAGE_ROWS);
    if (all.last === undefined) return all.neighbours;
    return (
      await Promise.all(this.#rules.types.map((type) => this.#neighboursOfType(partition, type)))
    ).flat();
  }

  /** Stops once past the limit, so a crowd of millions costs no more than one of eleven. */
  async #neighboursOfType(partition: string, { name, limit }: IdentifierType): Promise<Identifier[]> {
    let found: Identifier[] = [];
    const range = neighboursOfType(partition, name);
    for (let { after } = range; after !== undefined && found.length <= limit; ) {
      const page = await this.#page({ ...range, after }, limit + 1);
      found = found.concat(page.neighbours);
      after = page.last;
    }
    return found;
  }

  /** `last` is set if more may follow. */
  async #page(range: Range, limit: number): Promise<{ neighbours: Identifier[]; last: string | undefined }> {
    const keys = (await scanOne(this.#store, { ...range, limit })).map(({ key }) => key);
    return { neighbours: keys.filter((key) => this.#rules.counts(key)), last: keys[limit - 1] };
  }
}
