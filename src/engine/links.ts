import { mapAtMost } from "../core/groups.ts";
import type { Identifier, KeyOf } from "../core/identity/identifier.ts";
import { LinkGraph, type Neighbourhood } from "../core/identity/link-graph.ts";
import type { IdentifierType, IdentityRules } from "../core/identity/rules.ts";
import { Stitcher } from "../core/identity/stitcher.ts";
import {
  getOne,
  type Mutation,
  type Range,
  type RowKey,
  type Scan,
  type Store,
  scanAll,
  scanOne,
} from "../core/store.ts";
import type { Stamp } from "./stamps.ts";

/**
 * An identifier's partition of `links` holds this row, with its `type:value`; then an operator's corrections,
 * each a sign and the other identifier; then a row for each neighbour.
 */
export const NAME_KEY = "#";
export const SIGNS = { merge: "+", unlink: "-" } as const;
export type Correction = keyof typeof SIGNS;

const FIRST_PAGE_ROWS = 64;
const PARALLEL_SCANS = 32;

export function nameRowKey(key: string): RowKey {
  return { table: "links", partition: key, key: NAME_KEY };
}

export function nameRow(key: string, identifier: Identifier): Mutation {
  return { table: "links", partition: key, key: NAME_KEY, value: identifier };
}

/** `madeIn` is the stamp of a commit with an event that made it. */
export function linkRow(key: string, neighbour: Identifier, madeIn: Stamp): Mutation {
  return { table: "links", partition: key, key: neighbour, value: madeIn };
}

export function correctionRow(key: string, correction: Correction, other: Identifier): RowKey {
  return { table: "links", partition: key, key: SIGNS[correction] + other };
}

/** What a row's key, other than the name's, says. */
export function readLinkKey(rowKey: string): { sign: string; other: Identifier } {
  const sign = rowKey.charAt(0);
  return sign === SIGNS.merge || sign === SIGNS.unlink
    ? { sign, other: rowKey.slice(1) }
    : { sign: "", other: rowKey };
}

export function neighboursOfType(key: string, type: string): Range {
  return { table: "links", partition: key, after: `${type}:`, before: `${type};` };
}

export interface Surroundings extends Neighbourhood {
  /** The key's own identifier, even if it is now ignored. Undefined if no event has carried it. */
  name: Identifier | undefined;
}

/** Reads as much of the link graph as a question about identity needs. */
export class Links {
  readonly #store: Store;
  readonly #rules: IdentityRules;
  readonly #keyOf: KeyOf;
  readonly #remembered: Map<string, Promise<Surroundings>> | undefined;

  constructor(store: Store, rules: IdentityRules, keyOf: KeyOf, { remembers = false } = {}) {
    this.#remembered = remembers ? new Map() : undefined;
    this.#store = store;
    this.#rules = rules;
    this.#keyOf = keyOf;
  }

  /** Even if it is now ignored. */
  nameOf(key: string): Promise<Identifier | undefined> {
    return getOne(this.#store, nameRowKey(key));
  }

  /** Takes one trip to the store for each level of links. `about` is the first, if that has been read. */
  async ask<Answer>(
    question: (stitcher: Stitcher, graph: LinkGraph) => Answer,
    { about, keyOf = this.#keyOf }: { about?: [Identifier, Neighbourhood]; keyOf?: KeyOf } = {},
  ): Promise<Answer> {
    const graph = new LinkGraph(this.#rules);
    const readWanted = (): Promise<unknown> =>
      mapAtMost([...graph.wanted], PARALLEL_SCANS, async (identifier) =>
        graph.add(identifier, await this.around(keyOf(identifier))),
      );
    if (about) {
      graph.add(...about);
      graph.neighbours(about[0]);
    }
    for (;;) {
      if (graph.wanted.size > 0) await readWanted();
      const answer = question(new Stitcher(graph), graph);
      if (graph.wanted.size === 0) return answer;
    }
  }

  around(key: string): Promise<Surroundings> {
    const around = this.#remembered?.get(key) ?? this.#read(key);
    this.#remembered?.set(key, around);
    return around;
  }

  async #read(partition: string): Promise<Surroundings> {
    const all: Scan = { table: "links", partition, limit: FIRST_PAGE_ROWS };
    const [first = []] = await this.#store.scan([all]);
    const isWhole = first.length < FIRST_PAGE_ROWS;
    const name = first[0]?.key === NAME_KEY ? first[0].value : undefined;
    const around: Surroundings = { name, linked: [], merged: [], unlinked: [] };
    // A type's name begins with a letter, which sorts after both signs.
    for (const { key } of isWhole ? first : await scanAll(this.#store, { ...all, before: "a" })) {
      const { sign, other } = readLinkKey(key);
      if (key !== NAME_KEY && this.#rules.counts(other))
        around[sign === "" ? "linked" : sign === SIGNS.merge ? "merged" : "unlinked"].push(other);
    }
    if (isWhole) return around;
    const byType = this.#rules.types.map((type) =>
      this.#linkedOfType(partition, type, around.unlinked.length),
    );
    return { ...around, linked: (await Promise.all(byType)).flat() };
  }

  /** Stops once past the limit, so a crowd of millions costs no more than one of eleven. */
  async #linkedOfType(
    partition: string,
    { name, limit }: IdentifierType,
    unlinked: number,
  ): Promise<Identifier[]> {
    // One more still, for an unlink that is only supposed.
    const enough = limit + unlinked + 2;
    const range = neighboursOfType(partition, name);
    let found: Identifier[] = [];
    for (let { after } = range; after !== undefined && found.length < enough; ) {
      const keys: string[] = (await scanOne(this.#store, { ...range, after, limit: enough })).map(
        ({ key }) => key,
      );
      found = found.concat(keys.filter((key) => this.#rules.counts(key)));
      after = keys[enough - 1];
    }
    return found;
  }
}
