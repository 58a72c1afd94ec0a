// A history is one person's events, held in memory so that any measure can be worked out for any instant.

import type { Match, Measure } from "../../../core/measure.ts";
import { hasName, type NameSet } from "../../../core/name-set.ts";
import { groupsOf, joined } from "../../../util/groups.ts";
import { shouldYield, yieldToOthers } from "../../../util/scheduler.ts";
import type { NamedPerson } from "../../identity/identity-resolver.ts";
import { StaleRollup } from "../../profiles/rollups/nodes.ts";
import { Rollup, type RollupParts } from "../../profiles/rollups/rollup.ts";
import type { KeyRange } from "../../profiles/rollups/tree.ts";
import { duplicateKeyOf, Entry } from "../../storage/event-log.ts";
import type { StoredEvent } from "../../storage/event-rows.ts";
import type { EventRow } from "../../storage/event-table.ts";
import { SortedMatches } from "./sorted-matches.ts";

// A history within these limits is parsed and folded in about a millisecond.
const SHORT_KEYS = 16;
const SHORT_LOG_ROWS = 48;
const SHORT_CHARACTERS = 2 ** 17;

const KEYS_PER_READ = 32;
/** Of events and their matches together. This many take about 100 MB. */
const MAX_HELD_ITEMS = 600_000;

export interface History {
  /** Whether any event that counts has a time in this range, both ends included. */
  hasEventIn(from: number, through: number): boolean;
  /** What a fold needs for this range: nothing after it, and perhaps some matches before it. */
  matchesOf(measure: Measure, range: KeyRange): Match[];
}

/** Each person's history, or undefined for one that is too long to be read like this. */
export async function shortHistoriesOf(
  parts: RollupParts,
  people: NamedPerson[],
): Promise<(History | undefined)[]> {
  const { events, rollups, coordinator } = parts;
  const logs = new Map<string, EventRow[]>();
  const allKeys = joined(people.map(({ keys }) => (keys.length > SHORT_KEYS ? [] : keys)));
  for (const keys of groupsOf(allKeys, KEYS_PER_READ)) {
    const [found, watermarks] = await Promise.all([
      events.firstRows(keys, SHORT_LOG_ROWS),
      // Where a row can land late, only the rollup knows which rows count.
      coordinator.policy.rowsCanLandLate ? rollups.watermarks(keys) : undefined,
    ]);
    for (const [index, rows] of found.entries())
      if (rows.length < SHORT_LOG_ROWS && !watermarks?.[index] && charactersIn(rows) <= SHORT_CHARACTERS)
        logs.set(keys[index] as string, rows);
  }
  return people.map(({ keys }) => {
    if (!keys.every((key) => logs.has(key))) return undefined;
    const rows = joined(keys.map((key) => logs.get(key) as EventRow[]));
    return charactersIn(rows) <= SHORT_CHARACTERS ? new ShortHistory(rows) : undefined;
  });
}

function charactersIn(rows: EventRow[]): number {
  return rows.reduce((total, { characters }) => total + characters, 0);
}

/** It parses a row only once a measure is asked for that reads one of the row's event names. */
class ShortHistory implements History {
  /** Each anchor's rows, in the order of their arrival. */
  readonly #rows: EventRow[];
  readonly #parsed: StoredEvent[][] = [];
  readonly #entries = new Map<NameSet, Entry[]>();
  readonly #matches = new Map<string, Match[]>();

  constructor(rows: EventRow[]) {
    this.#rows = rows;
  }

  hasEventIn(from: number, through: number): boolean {
    // A row is deleted with its last event.
    if (from === 0 && through === Number.POSITIVE_INFINITY) return this.#rows.length > 0;
    return this.#some("all", ({ event: { time } }) => time >= from && time <= through);
  }

  matchesOf(measure: Measure, { until }: KeyRange): Match[] {
    return this.#allMatchesOf(measure).filter(({ order }) => order < until);
  }

  #allMatchesOf(measure: Measure): Match[] {
    let matches = this.#matches.get(measure.hash);
    if (matches) return matches;
    matches = [];
    for (const { event, order } of this.#entriesNamed(measure.names)) {
      const match = measure.match(event, order);
      if (match) matches.push(match);
    }
    this.#matches.set(measure.hash, matches);
    return matches;
  }

  #entriesNamed(names: NameSet): Entry[] {
    const known = this.#entries.get(names);
    if (known) return known;
    const entries: Entry[] = [];
    this.#some(names, (stored, { sequenceId, anchorKey }) => {
      entries.push(new Entry(stored, sequenceId, anchorKey));
      return false;
    });
    this.#entries.set(names, entries);
    return entries;
  }

  /**
   * Visits the first copy of each event that has one of these names, until `visit` returns true. All copies of an event
   * have the same name, so the rows that are skipped hold none.
   */
  #some(names: NameSet, visit: (stored: StoredEvent, row: EventRow) => boolean): boolean {
    const met = new Set<string>();
    for (const [index, row] of this.#rows.entries()) {
      if (met.size > 0 && row.anchorKey !== this.#rows[index - 1]?.anchorKey) met.clear();
      if (names !== "all" && !names.some((name) => row.mayHaveName(name))) continue;
      this.#parsed[index] ??= row.events();
      for (const stored of this.#parsed[index]) {
        if (!hasName(names, stored.event.event)) continue;
        const sizeBefore = met.size;
        if (met.add(duplicateKeyOf(stored.event)).size > sizeBefore && visit(stored, row)) return true;
      }
    }
    return false;
  }
}

/**
 * Reads logs of any length once, and keeps only what these measures take from them. The history answers only for ranges
 * that begin at `keptFrom`. Undefined if it would take too much memory.
 */
export async function longHistoryOf(
  parts: RollupParts,
  { keys }: NamedPerson,
  measures: Measure[],
  keptFrom: number,
  onEntry: () => void,
): Promise<History | undefined> {
  const matches = new Map(measures.map(({ hash }): [string, Match[]] => [hash, []]));
  let held = 0;
  let firstSeen = Number.POSITIVE_INFINITY;
  try {
    for (const key of keys) {
      const rollup = parts.coordinator.policy.rowsCanLandLate
        ? await Rollup.load(parts, key)
        : Rollup.empty(parts, key);
      for await (const { entries } of rollup.tail([undefined])) {
        held += entries.length;
        if (held > MAX_HELD_ITEMS) return undefined;
        for (const { event, order } of entries) {
          onEntry();
          if (event.time >= keptFrom) firstSeen = Math.min(firstSeen, event.time);
          for (const measure of measures) {
            const match = hasName(measure.names, event.event) && measure.match(event, order);
            if (!match) continue;
            matches.get(measure.hash)?.push(match);
            held++;
          }
        }
      }
    }
  } catch (error) {
    // The caller then reads the person in the usual way, which copes with a rollup that is being replaced.
    if (error instanceof StaleRollup) return undefined;
    throw error;
  }
  const sorted = new Map<string, SortedMatches>();
  for (const measure of measures) {
    if (shouldYield()) await yieldToOthers();
    sorted.set(measure.hash, new SortedMatches(measure, matches.get(measure.hash) ?? [], keptFrom));
  }
  return {
    hasEventIn: (_, through) => firstSeen <= through,
    matchesOf: ({ hash }, range) => sorted.get(hash)?.within(range) ?? [],
  };
}
