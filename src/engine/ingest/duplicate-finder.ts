import type { Identifier, KeyOf } from "../../core/identity/identifier.ts";
import { BloomFilter } from "../../util/bloom-filter.ts";
import { mapAtMost } from "../../util/groups.ts";
import { quickHash } from "../../util/quick-hash.ts";
import { duplicateKeyOf, type EventOffset, fingerprintOf, sequenceIdOf } from "../storage/event-log.ts";
import type { SequenceId } from "../storage/sequence-ids.ts";
import type { Tables } from "../storage/tables.ts";
import type { Candidate } from "./event-preparer.ts";
import { KnownAnchors } from "./known-anchors.ts";

const PARALLEL_SCANS = 32;
/** Searching a row's text for up to this many ids costs less than parsing the row. */
const MAX_SEARCHED_IDS = 8;

export type SearchedTables = Pick<Tables, "events" | "links" | "rollups" | "dedup">;

/** The candidates of one anchor. */
interface Group {
  anchor: Identifier;
  hash: number;
  /** The first copy of each event, by `duplicateKeyOf`. An event is removed when it is found in the store. */
  unfound: Map<string, Candidate>;
}

interface GroupWithWatermark extends Group {
  anchorKey: string;
  /** Events up to here are in the dedup index, and later ones are the tail. It is empty if there is no rollup. */
  watermark: SequenceId;
}

interface IndexedEvent<InGroup> {
  group: InGroup;
  duplicateKey: string;
  offset: EventOffset;
}

/**
 * Finds the events of one import that the store already has, so that they are counted and not stored again.
 *
 * An anchor's stored events are in two places: the dedup index has those that are rolled up, and the rest are in the
 * tail of its event log. Searching both for every request would cost the server about a quarter more CPU time, and
 * 70% more if one anchor has all the events. Instead each tail is read once, into a Bloom filter that also takes the
 * import's own events. It is read again only when the filter says that a candidate may be a duplicate.
 *
 * An event is called a duplicate only when it has been found in the store, so none is lost. A copy that arrives by
 * another way during the import can be missed. It is then stored twice, and reads count it once.
 */
export class DuplicateFinder {
  readonly #tables: SearchedTables;
  readonly #keyOf: KeyOf;
  readonly #knownEvents = new BloomFilter();
  readonly #knownAnchors = new KnownAnchors();

  constructor(tables: SearchedTables, keyOf: KeyOf) {
    this.#tables = tables;
    this.#keyOf = keyOf;
  }

  /** The candidates that are not duplicates. The caller must store them before it calls this again. */
  async newAmong(candidates: Candidate[]): Promise<Set<Candidate>> {
    const groups = groupsOf(candidates);
    const unknown: Group[] = [];
    const suspected: Group[] = [];
    const rolledUp: Group[] = [];
    for (const group of groups) {
      const hadRollup = this.#knownAnchors.hadRollup(group.hash);
      let mayHaveDuplicate = false;
      for (const key of group.unfound.keys()) if (this.#remember(group, key)) mayHaveDuplicate = true;
      if (hadRollup === undefined) unknown.push(group);
      else if (mayHaveDuplicate) suspected.push(group);
      else if (hadRollup) rolledUp.push(group);
    }
    await Promise.all([
      this.#searchFirstTime(unknown),
      this.#search(suspected),
      this.#searchRolledUp(rolledUp),
    ]);
    const fresh = new Set<Candidate>();
    for (const { unfound } of groups) for (const candidate of unfound.values()) fresh.add(candidate);
    return fresh;
  }

  /** Reads each tail whole, which puts its events in the filter. An anchor with no name row has no events. */
  async #searchFirstTime(groups: Group[]): Promise<void> {
    const names = await this.#tables.links.namesOf(groups.map(({ anchor }) => this.#keyOf(anchor)));
    const stored = await this.#withWatermarks(groups.filter((_, index) => names[index] !== undefined));
    await this.#searchIndex(stored);
    await mapAtMost(stored, PARALLEL_SCANS, (group) => this.#searchTail(group));
    for (const { hash } of groups) this.#knownAnchors.add(hash, false);
    for (const { hash, watermark } of stored) this.#knownAnchors.add(hash, watermark !== "");
  }

  async #search(groups: Group[]): Promise<void> {
    const searched = await this.#withWatermarks(groups);
    await this.#searchIndex(searched);
    await mapAtMost(searched, PARALLEL_SCANS, async (group) => {
      const ids = [...group.unfound.values()].map(({ id }) => id);
      if (ids.length > 0) await this.#searchTail(group, ids.length > MAX_SEARCHED_IDS ? undefined : ids);
    });
  }

  /** The filter lacks the events that were rolled up before the import, so the dedup index is asked about those. */
  async #searchRolledUp(groups: Group[]): Promise<void> {
    const indexed = await this.#lookUp(
      groups.map((group) => ({ ...group, anchorKey: this.#keyOf(group.anchor) })),
    );
    await this.#search([...new Set(indexed.map(({ group }) => group))]);
  }

  async #withWatermarks(groups: Group[]): Promise<GroupWithWatermark[]> {
    const keyed = groups.map((group) => ({ ...group, anchorKey: this.#keyOf(group.anchor) }));
    const watermarks = await this.#tables.rollups.watermarks(keyed.map(({ anchorKey }) => anchorKey));
    return keyed.map((group, index) => ({ ...group, watermark: watermarks[index] as SequenceId }));
  }

  async #searchIndex(groups: GroupWithWatermark[]): Promise<void> {
    const indexed = await this.#lookUp(groups.filter(({ watermark }) => watermark !== ""));
    for (const { group, duplicateKey, offset } of indexed)
      if (sequenceIdOf(offset) <= group.watermark) group.unfound.delete(duplicateKey);
  }

  /** The unfound events that have a row in the dedup index. */
  async #lookUp<Keyed extends Group & { anchorKey: string }>(
    groups: Keyed[],
  ): Promise<IndexedEvent<Keyed>[]> {
    const asked = groups.flatMap((group) =>
      [...group.unfound].map(([duplicateKey, candidate]) => ({
        group,
        duplicateKey,
        anchorKey: group.anchorKey,
        fingerprint: fingerprintOf(candidate),
      })),
    );
    const offsets = await this.#tables.dedup.offsetsOf(asked);
    return asked.flatMap(({ group, duplicateKey }, index) => {
      const offset = offsets[index];
      return offset === undefined ? [] : [{ group, duplicateKey, offset }];
    });
  }

  /** If `ids` is given, only the rows that may hold one of them are parsed. */
  async #searchTail(group: GroupWithWatermark, ids?: string[]): Promise<void> {
    for await (const rows of this.#tables.events.pages(group.anchorKey, group.watermark)) {
      for (const row of rows) {
        if (ids && !ids.some((id) => row.mayHaveId(id))) continue;
        for (const { event } of row.events()) {
          const key = duplicateKeyOf(event);
          this.#remember(group, key);
          group.unfound.delete(key);
        }
      }
    }
  }

  /** Adds an event to the filter, and returns whether it may have been there already. */
  #remember({ hash }: Group, duplicateKey: string): boolean {
    return this.#knownEvents.add(quickHash(duplicateKey, hash));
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
    const key = duplicateKeyOf(candidate);
    if (!group.unfound.has(key)) group.unfound.set(key, candidate);
  }
  return [...groups.values()];
}
