// A history is one person's events, held in memory so that any measure can be worked out for any instant.

import type { Match, Measure } from "../../../core/measure.ts";
import { hasName, type NameSet } from "../../../core/name-set.ts";
import { groupsOf, joined } from "../../../util/groups.ts";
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

const WATERMARKS_PER_READ = 32;
/** Of events and their matches together. This many take about 100 MB. */
export const MAX_HELD_ITEMS = 600_000;

/** The first and the last of the instants that are asked about. */
export interface Span {
  earliest: number;
  latest: number;
}

export interface History {
  /** Whether any event that counts has a time in this range, both ends included. */
  hasEventIn(from: number, through: number): boolean;
  /** What a fold needs for this range: nothing after it, and perhaps some matches before it. */
  matchesOf(measure: Measure, range: KeyRange): Match[];
}

export interface LongHistory extends History {
  /** How many matches it holds. */
  items: number;
}

/**
 * Each person's history, or undefined for one that is too long to be read like this. A caller that `prefersRollups` gets
 * none for a person who has a rollup.
 */
export async function shortHistoriesOf(
  parts: RollupParts,
  people: NamedPerson[],
  { prefersRollups = false } = {},
): Promise<(History | undefined)[]> {
  const { logsPerQueryRead, rowsCanLandLate } = parts.coordinator.policy;
  const small = people.filter(({ keys }) => keys.length <= SHORT_KEYS);
  // Where a row can land late, only the rollup knows which rows count.
  const wanted = prefersRollups || rowsCanLandLate ? await withoutRollups(parts, small) : small;
  const logs = new Map<string, EventRow[]>();
  for (const keys of groupsOf(keysOf(wanted), logsPerQueryRead)) {
    for (const [index, rows] of (await parts.events.firstRows(keys, SHORT_LOG_ROWS)).entries())
      if (rows.length < SHORT_LOG_ROWS && charactersIn(rows) <= SHORT_CHARACTERS)
        logs.set(keys[index] as string, rows);
  }
  return people.map(({ keys }) => {
    if (!keys.every((key) => logs.has(key))) return undefined;
    const rows = joined(keys.map((key) => logs.get(key) as EventRow[]));
    return charactersIn(rows) <= SHORT_CHARACTERS ? new ShortHistory(rows) : undefined;
  });
}

async function withoutRollups({ rollups }: RollupParts, people: NamedPerson[]): Promise<NamedPerson[]> {
  const rolledUp = new Set<string>();
  for (const keys of groupsOf(keysOf(people), WATERMARKS_PER_READ))
    for (const [index, watermark] of (await rollups.watermarks(keys)).entries())
      if (watermark) rolledUp.add(keys[index] as string);
  return people.filter(({ keys }) => !keys.some((key) => rolledUp.has(key)));
}

function keysOf(people: NamedPerson[]): string[] {
  return joined(people.map(({ keys }) => keys));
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
 * Reads logs of any length once, and keeps only what these measures take from them. The history answers only for instants
 * from `earliest` to `latest`. Undefined if it would take too much memory.
 */
export async function longHistoryOf(
  parts: RollupParts,
  { keys }: NamedPerson,
  measures: Measure[],
  { keptFrom, earliest, latest }: Span & { keptFrom: number },
  onEntry: () => void,
): Promise<LongHistory | undefined> {
  const wanted = measures.map((measure) => ({
    measure,
    // An event before the window still takes its `once_per` value from later ones.
    from: measure.claims ? 0 : (measure.window?.at(earliest).from ?? 0),
    matches: [] as Match[],
  }));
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
          if (event.time > latest) continue;
          for (const { measure, from, matches } of wanted) {
            const match =
              event.time >= from && hasName(measure.names, event.event) && measure.match(event, order);
            if (!match) continue;
            matches.push(match);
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
  for (const { measure, matches } of wanted)
    sorted.set(measure.hash, await SortedMatches.of(measure, matches, keptFrom));
  return {
    items: wanted.reduce((total, { matches }) => total + matches.length, 0),
    hasEventIn: (_, through) => firstSeen <= through,
    matchesOf: ({ hash }, range) => sorted.get(hash)?.within(range) ?? [],
  };
}
