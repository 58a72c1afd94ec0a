import type { Identifier, KeyOf } from "../../core/identity/identifier.ts";
import { BloomFilter } from "../../util/bloom-filter.ts";
import { mapAtMost } from "../../util/groups.ts";
import { quickHash } from "../../util/quick-hash.ts";
import type { DedupIndex } from "../storage/dedup-index.ts";
import { duplicateKeyOf, fingerprintOf, sequenceIdOf } from "../storage/event-log.ts";
import type { EventRow, EventTable } from "../storage/event-table.ts";
import type { LinkTable } from "../storage/link-table.ts";
import type { RollupTable } from "../storage/rollup-table.ts";
import type { SequenceId } from "../storage/sequence-ids.ts";
import type { Candidate } from "./event-preparer.ts";
import { MetAnchors } from "./met-anchors.ts";

const PARALLEL_SCANS = 32;
/** Searching a row's text for this many ids costs less than parsing it. */
const MAX_SEARCHED_IDS = 8;

/** The tables that are searched. They should be throttled, so that reads of profiles go first. */
export interface SearchedTables {
  events: EventTable;
  links: LinkTable;
  rollups: RollupTable;
  dedup: DedupIndex;
}

/** An anchor's share of one request. */
interface Group {
  anchor: Identifier;
  hash: number;
  /** By `duplicateKeyOf`, the first copies that have not been found in the store. */
  unfound: Map<string, Candidate>;
}

interface Located extends Group {
  key: string;
  /** Its rollup's watermark. */
  through: SequenceId;
}

/**
 * Tells which events of one import the store has already. To read an anchor's tail for every request would cost
 * far more than the writing. So it is read once, into a Bloom filter that also takes the import's own events, and
 * again only when that filter answers "maybe". Only the store can call an event a repeat: one that is missed, as
 * it came another way during the import, is stored twice and counts once.
 */
export class DuplicateFinder {
  readonly #tables: SearchedTables;
  readonly #keyOf: KeyOf;
  readonly #events = new BloomFilter();
  readonly #anchors = new MetAnchors();

  constructor(tables: SearchedTables, keyOf: KeyOf) {
    this.#tables = tables;
    this.#keyOf = keyOf;
  }

  /** The candidates that are no repeats. They must be stored before it is asked again. */
  async newAmong(candidates: Candidate[]): Promise<Set<Candidate>> {
    const groups = groupsOf(candidates);
    const unmet: Group[] = [];
    const doubtful: Group[] = [];
    const rolledUp: Group[] = [];
    for (const group of groups) {
      const hadRollup = this.#anchors.hadRollup(group.hash);
      let mayRepeat = false;
      for (const name of group.unfound.keys()) if (this.#remember(group, name)) mayRepeat = true;
      if (hadRollup === undefined) unmet.push(group);
      else if (mayRepeat) doubtful.push(group);
      else if (hadRollup) rolledUp.push(group);
    }
    await Promise.all([this.#meet(unmet), this.#search(doubtful), this.#searchRolledUp(rolledUp)]);
    const fresh = new Set<Candidate>();
    for (const { unfound } of groups) for (const candidate of unfound.values()) fresh.add(candidate);
    return fresh;
  }

  async #meet(groups: Group[]): Promise<void> {
    const names = await this.#tables.links.namesOf(groups.map(({ anchor }) => this.#keyOf(anchor)));
    const stored = await this.#locate(groups.filter((_, index) => names[index] !== undefined));
    await this.#strikeSeen(stored);
    await mapAtMost(stored, PARALLEL_SCANS, (group) => this.#strikeTail(group));
    for (const { hash } of groups) this.#anchors.add(hash, false);
    for (const { hash, through } of stored) this.#anchors.add(hash, through !== "");
  }

  async #search(groups: Group[]): Promise<void> {
    const located = await this.#locate(groups);
    await this.#strikeSeen(located);
    await mapAtMost(located, PARALLEL_SCANS, async (group) => {
      const { unfound } = group;
      if (unfound.size > MAX_SEARCHED_IDS) return this.#strikeTail(group);
      const ids = [...unfound.values()].map(({ id }) => id);
      if (ids.length > 0) await this.#strikeTail(group, (row) => ids.some((id) => row.mayHaveId(id)));
    });
  }

  /** What was rolled up before the import is not in the filter. A head is read only if `seen` speaks of it. */
  async #searchRolledUp(groups: Group[]): Promise<void> {
    const asked = groups.flatMap((group) => {
      const key = this.#keyOf(group.anchor);
      return [...group.unfound.values()].map((candidate) => ({
        group,
        anchorKey: key,
        fingerprint: fingerprintOf(candidate),
      }));
    });
    const places = await this.#tables.dedup.offsetsOf(asked);
    const spokenOf = asked.filter((_, index) => places[index] !== undefined).map(({ group }) => group);
    await this.#search([...new Set(spokenOf)]);
  }

  async #locate(groups: Group[]): Promise<Located[]> {
    const keyed = groups.map((group) => ({ ...group, key: this.#keyOf(group.anchor) }));
    const watermarks = await this.#tables.rollups.watermarks(keyed.map(({ key }) => key));
    return keyed.map((group, index) => ({ ...group, through: watermarks[index] ?? "" }));
  }

  async #strikeSeen(groups: Located[]): Promise<void> {
    const asked = groups.flatMap((group) =>
      group.through ? [...group.unfound].map(([name, candidate]) => ({ group, name, candidate })) : [],
    );
    const places = await this.#tables.dedup.offsetsOf(
      asked.map(({ group, candidate }) => ({ anchorKey: group.key, fingerprint: fingerprintOf(candidate) })),
    );
    for (const [index, { group, name }] of asked.entries()) {
      const place = places[index];
      if (place !== undefined && sequenceIdOf(place) <= group.through) group.unfound.delete(name);
    }
  }

  async #strikeTail(group: Located, isWorthReading?: (row: EventRow) => boolean): Promise<void> {
    for await (const rows of this.#tables.events.pages(group.key, group.through)) {
      for (const row of rows) {
        if (isWorthReading && !isWorthReading(row)) continue;
        for (const { event } of row.events()) {
          const name = duplicateKeyOf(event);
          this.#remember(group, name);
          group.unfound.delete(name);
        }
      }
    }
  }

  /** Whether it may have been known. */
  #remember({ hash }: Group, name: string): boolean {
    return this.#events.add(quickHash(name, hash));
  }
}

function groupsOf(candidates: Candidate[]): Group[] {
  const groups = new Map<Identifier, Group>();
  for (const candidate of candidates) {
    const anchor = candidate.encodedEvent.identifiers[0] as Identifier;
    let group = groups.get(anchor);
    if (!group) {
      group = { anchor, hash: quickHash(anchor), unfound: new Map() };
      groups.set(anchor, group);
    }
    const name = duplicateKeyOf(candidate);
    if (!group.unfound.has(name)) group.unfound.set(name, candidate);
  }
  return [...groups.values()];
}
