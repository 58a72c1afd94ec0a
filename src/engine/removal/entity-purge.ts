import { type Setting, traits } from "../../core/aggregates/traits.ts";
import type { Config } from "../../core/config/config.ts";
import { typeOfEntity } from "../../core/entities/entity.ts";
import { type EntityName, idOfEntity, unownedLogOf } from "../../core/entities/ids.ts";
import type { KeyOf } from "../../core/identity/identifier.ts";
import { timeOf } from "../../core/sort-key.ts";
import type { Mutation, Store } from "../../core/store.ts";
import { joined, mapAtMost } from "../../util/groups.ts";
import type { WorkLog } from "../jobs/work-log.ts";
import { dedupRemoval } from "../storage/dedup-index.ts";
import type { Editions } from "../storage/editions.ts";
import { entriesOf, type StoredReferences } from "../storage/entity-log.ts";
import { type EntityTable, entityNameRow, type Kept } from "../storage/entity-table.ts";
import type { Erased } from "../storage/erasures.ts";
import { type Entry, fingerprintOf } from "../storage/event-log.ts";
import type { EventTable } from "../storage/event-table.ts";
import type { RollupTable } from "../storage/rollup-table.ts";
import type { Clock, SequenceId } from "../storage/sequence-ids.ts";
import { recomputeItem } from "../storage/work-item.ts";

// What a purge does for the entities that its events name. Each step can be taken again after a crash.

const PARALLEL_ENTITIES = 16;

export interface EntityPurgeParts {
  store: Store;
  config: Config;
  clock: Clock;
  keyOf: KeyOf;
  erased: Erased;
  editions: Editions;
  events: EventTable;
  entities: EntityTable;
  rollups: RollupTable;
}

/**
 * Comes before some of an anchor's events are deleted. It keeps the traits that they gave to entities. Unless the events
 * have expired, and so count in no figure, it also notes those entities for `refreshEntities`.
 */
export async function detachFromEntities(
  parts: EntityPurgeParts,
  anchorKey: string,
  gone: Entry[],
  { haveExpired }: { haveExpired: boolean },
): Promise<void> {
  const { store, editions, entities, keyOf } = parts;
  const named = new Map<string, { name: EntityName; entries: Entry[] }>();
  const removals: Mutation[] = [];
  for (const entry of gone) {
    for (const edition of editions.written) {
      for (const key of edition.keysOf(entry.event)) {
        const { type } = edition.rule;
        const id = idOfEntity(keyOf, type, key);
        const entity = named.get(id) ?? { name: { type, key }, entries: [] };
        named.set(id, entity);
        if (typeOfEntity(parts.config, id)?.edition.id === edition.id) entity.entries.push(entry);
        removals.push(dedupRemoval(id, { fingerprint: fingerprintOf(entry.event, edition.id + anchorKey) }));
      }
    }
  }
  if (named.size === 0) return;
  if (!haveExpired) await entities.noteTouched(anchorKey, [...named.keys()]);
  await mapAtMost([...named], PARALLEL_ENTITIES, async ([id, { name, entries }]) => {
    await keepTraits(parts, id, name, entries);
    if (!haveExpired) await notePurge(parts, id, name);
  });
  await store.write(removals);
}

/** Comes after an anchor's events have been deleted, and takes them out of the figures of the entities that they named. */
export async function refreshEntities(
  parts: EntityPurgeParts & { log: WorkLog },
  anchorKey: string,
  { isLast }: { isLast: boolean },
): Promise<void> {
  const { entities, rollups, log } = parts;
  for await (const ids of entities.touched(anchorKey)) {
    await mapAtMost(ids, PARALLEL_ENTITIES, async (id) => {
      await rollups.discard(id, { leavesBlank: !isLast });
      await notePurge(parts, id);
      if (!isLast) return;
      // A reference says who met the entity, and when.
      const isTheirs = ({ references }: StoredReferences): boolean =>
        references.some((each) => each?.[0] === anchorKey);
      await dropReferences(
        parts,
        id,
        isTheirs,
        (row, index, entry) => entry !== undefined || row.references[index]?.[0] !== anchorKey,
      );
      await forgetIfEmpty(parts, id);
    });
    await log.post(ids.map(recomputeItem));
    if (isLast) await entities.forgetTouched(anchorKey, ids);
  }
}

/** Deletes references from the rows that `isSuspect` picks. `isKept` is given each one's event, if that is still there. */
export async function dropReferences(
  { store, events }: EntityPurgeParts,
  id: string,
  isSuspect: (row: StoredReferences) => boolean,
  isKept: (row: StoredReferences, index: number, entry: Entry | undefined) => boolean,
  { before, onDropping }: { before?: SequenceId; onDropping?: (entries: Entry[]) => Promise<void> } = {},
): Promise<void> {
  const log = events.entityLogOf(id, undefined);
  for await (const page of log.pages("", before)) {
    const rows = page.filter(isSuspect);
    const found = await entriesOf(store, rows);
    const dropped: Entry[][] = [];
    const changes = rows.flatMap((row, place) => {
      const entries = found[place] as Entry[];
      const kept = row.references.map(
        (each, index) =>
          !each ||
          isKept(
            row,
            index,
            entries.find((entry) => entry.index === index),
          ),
      );
      dropped.push(entries.filter(({ index }) => !kept[index]));
      return kept.includes(false) ? [log.keeping(row, (index) => kept[index] as boolean)] : [];
    });
    if (changes.length === 0) continue;
    await onDropping?.(joined(dropped));
    await store.write([...joined(dropped).map((entry) => dedupRemoval(id, entry)), ...changes]);
  }
}

/** Keeps the traits of an entity's events, so that they outlive those. */
export async function keepTraits(
  { config, erased, entities }: EntityPurgeParts,
  id: string,
  name: EntityName,
  entries: Entry[],
): Promise<void> {
  const measure = typeOfEntity(config, id)?.traits;
  const erasedAt = erased.timeOf(unownedLogOf(id));
  const given = entries.flatMap(({ event, order }) =>
    event.time < erasedAt ? [] : ((measure?.match(event, order)?.summary ?? []) as Setting[]),
  );
  if (given.length > 0)
    await entities.changeKept(id, (kept = nothingKept(name)) => ({
      ...kept,
      traits: traits.merge([kept.traits, given]),
    }));
}

/** Deletes the kept traits from before an entity's erasure. */
export function forgetTraits(
  { entities, clock }: EntityPurgeParts,
  id: string,
  before: number,
): Promise<void> {
  return entities.changeKept(
    id,
    (kept) =>
      kept && {
        ...kept,
        traits: kept.traits.filter(([, , order]) => timeOf(order) >= before),
        purgedAt: clock(),
      },
  );
}

/** Forgets an entity that has no events and no traits left. Its key may be personal data, as a device's is. */
export async function forgetIfEmpty(
  { store, events, entities, rollups }: EntityPurgeParts,
  id: string,
): Promise<boolean> {
  const isInUse = async (): Promise<boolean> =>
    (await events.hasAny(id)) || Boolean((await entities.kept(id))?.traits.length);
  const [name] = await entities.namesOf([id]);
  if (!name || (await isInUse())) return false;
  await rollups.discard(id);
  await entities.changeKept(id, (kept) => (kept?.traits.length ? kept : undefined));
  await entities.removeName(id);
  if (!(await isInUse())) return true;
  // A new event has come meanwhile.
  await store.write([entityNameRow({ id, ...name })]);
  return false;
}

/** It tells the background that the entity's figures may have changed with no event. Without `name`, it only renews that. */
export function notePurge(
  { entities, clock }: EntityPurgeParts,
  id: string,
  name?: EntityName,
): Promise<void> {
  return entities.changeKept(
    id,
    (kept = name && nothingKept(name)) => kept && { ...kept, purgedAt: clock() },
  );
}

function nothingKept(name: EntityName): Kept {
  return { ...name, traits: [], purgedAt: 0 };
}
