import type { Identifier, KeyOf } from "../core/identity/identifier.ts";
import { LinkGraph } from "../core/identity/link-graph.ts";
import type { IdentifierType, IdentityRules } from "../core/identity/rules.ts";
import { Stitcher } from "../core/identity/stitcher.ts";
import { getOne, type Mutation, type Store, scanOne } from "../core/store.ts";
import { mapInGroups } from "./groups.ts";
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

/** Reads as much of the link graph as a question about identity needs. */
export class Links {
  readonly #store: Store;
  readonly #rules: IdentityRules;
  readonly #keyOf: KeyOf;

  constructor(store: Store, rules: IdentityRules, keyOf: KeyOf) {
    this.#store = store;
    this.#rules = rules;
    this.#keyOf = keyOf;
  }

  async identifierWithKey(key: string): Promise<Identifier | undefined> {
    const identifier = await getOne(this.#store, { table: "links", partition: key, key: NAME_KEY });
    return identifier !== undefined && this.#rules.counts(identifier) ? identifier : undefined;
  }

  /** Takes one trip to the store for each level of links. */
  async ask<Answer>(question: (stitcher: Stitcher) => Answer): Promise<Answer> {
    const graph = new LinkGraph(this.#rules);
    for (;;) {
      const answer = question(new Stitcher(graph));
      if (graph.wanted.size === 0) return answer;
      await mapInGroups([...graph.wanted], PARALLEL_SCANS, async (identifier) => {
        graph.add(identifier, await this.#neighbours(this.#keyOf(identifier)));
      });
    }
  }

  async #neighbours(partition: string): Promise<Identifier[]> {
    const all = await this.#page(partition, NAME_KEY, undefined, FIRST_PAGE_ROWS);
    if (all.last === undefined) return all.neighbours;
    return (
      await Promise.all(this.#rules.types.map((type) => this.#neighboursOfType(partition, type)))
    ).flat();
  }

  /** Stops once past the limit, so a crowd of millions costs no more than one of eleven. */
  async #neighboursOfType(partition: string, { name, limit }: IdentifierType): Promise<Identifier[]> {
    let found: Identifier[] = [];
    for (let after: string | undefined = `${name}:`; after !== undefined && found.length <= limit; ) {
      const page = await this.#page(partition, after, `${name};`, limit + 1);
      found = found.concat(page.neighbours);
      after = page.last;
    }
    return found;
  }

  /** `last` is set if more may follow. */
  async #page(
    partition: string,
    after: string,
    before: string | undefined,
    limit: number,
  ): Promise<{ neighbours: Identifier[]; last: string | undefined }> {
    const keys = (await scanOne(this.#store, { table: "links", partition, after, before, limit })).map(
      ({ key }) => key,
    );
    return { neighbours: keys.filter((key) => this.#rules.counts(key)), last: keys[limit - 1] };
  }
}
