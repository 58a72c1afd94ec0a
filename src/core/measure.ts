import { hash } from "node:crypto";
import { LRUCache } from "lru-cache";
import type { Aggregate } from "./aggregates/aggregate.ts";
import { max } from "./aggregates/extreme.ts";
import { latest } from "./aggregates/latest.ts";
import { traits } from "./aggregates/traits.ts";
import type { Event } from "./event.ts";
import type { Json } from "./json.ts";
import { type NameSet, unionOf } from "./name-set.ts";
import type { SortKey } from "./sort-key.ts";
import { NEVER, type Window } from "./window.ts";

/** Something computed from a profile's events: an aggregating attribute, or the traits. */
export interface Measure {
  /**
   * A hash of everything that decides the result, so that a rollup made for an old definition is never read for a new
   * one.
   */
  hash: string;
  aggregate: Aggregate;
  /** The names of the events that the measure can match. */
  names: NameSet;
  window?: Window | undefined;
  /** For `since`: a measure whose result is the sort key of the event after which inputs count. */
  since?: Measure | undefined;
  /** Whether it has `once_per`. */
  claims?: boolean;
  match(event: Event, order: SortKey): Match | undefined;
}

/** What one event adds to a measure. */
export interface Match {
  order: SortKey;
  summary: unknown;
  /** The event's `once_per` value. Of the events with one claim, only the earliest counts. */
  claim?: string | undefined;
}

export interface Measured {
  value: Json;
  /** The summary that `value` comes from. */
  summary: unknown;
  /** Unless a new event arrives, the value holds until this time. */
  changesAt: number;
}

export function emptyResult({ aggregate }: Measure): Measured {
  const summary = aggregate.merge([]);
  return { value: aggregate.result(summary), summary, changesAt: NEVER };
}

export const TRAITS: Measure = {
  hash: "traits",
  aggregate: traits,
  names: ["identify"],
  match(event, order) {
    const summary = event.type === "identify" ? traits.lift(event.traits, order) : undefined;
    return summary && { order, summary };
  },
};

/** When a profile's latest history arrived. No event past that point of its logs is over a day older than its row. */
export const LATEST_IMPORT: Measure = {
  hash: "latest import",
  aggregate: max,
  names: "all",
  match: ({ importedAt }, order) => (importedAt ? { order, summary: importedAt } : undefined),
};

export function latestOf(names: string[]): Measure {
  return {
    hash: shortHash(["latest", names]),
    aggregate: latest,
    names,
    match: (event, order) => (names.includes(event.event) ? { order, summary: order } : undefined),
  };
}

/** Few different lists occur, and every cached profile holds one, so they are shared. */
const nameSets = new LRUCache<string, NameSet>({ max: 1000 });

/** The names of the events that can change any of these measures. */
export function namesReadBy(measures: Measure[]): NameSet {
  const hashes = measures.reduce((all, { hash }) => all + hash, "");
  const names =
    nameSets.get(hashes) ?? unionOf(measures.flatMap(({ names, since }) => [names, since?.names ?? []]));
  nameSets.set(hashes, names);
  return names;
}

/** Whether one summary of all inputs is enough, as none of them can stop counting. */
export function isRunningTotal({ window, since, claims }: Measure): boolean {
  return !window && !since && !claims;
}

export function shortHash(meaning: unknown): string {
  return hash("sha1", JSON.stringify(meaning), "base64url").slice(0, 12);
}
