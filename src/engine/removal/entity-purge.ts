import { type Setting, traits } from "../../core/aggregates/traits.ts";
import type { Config } from "../../core/config/config.ts";
import { typeOfEntity } from "../../core/entities/entity.ts";
import { type EntityName, idOfEntity, unownedLogOf } from "../../core/entities/ids.ts";
import type { KeyOf } from "../../core/identity/identifier.ts";
import { isRunningTotal, LATEST_IMPORT } from "../../core/measure.ts";
import { timeOf } from "../../core/sort-key.ts";
import type { Mutation, Store } from "../../core/store.ts";
import { groupBy, joined, mapAtMost } from "../../util/groups.ts";
import type { WorkLog } from "../jobs/work-log.ts";
import type { AdvanceParts } from "../profiles/rollups/advance-rollup.ts";
import { shrinkRollup } from "../profiles/rollups/shrink-rollup.ts";
import { dedupRemoval } from "../storage/dedup-index.ts";
import type { Editions } from "../storage/editions.ts";
import { entriesOf, type StoredReferences } from "../storage/entity-log.ts";
import { type EntityTable, entityNameRow, type Kept, type Loss } from "../storage/entity-table.ts";
import type { Erased } from "../storage/erasures.ts";
import { type Entry, fingerprintOf } from "../storage/event-log.ts";
import type { Reference } from "../storage/references.ts";
import { type SequenceId, timeOfSequenceId } from "../storage/sequence-ids.ts";
import { recomputeItem } from "../storage/work-item.ts";
import { forgetRecords } from "./firing-records.ts";
import { isFirstCopy } from "./first-copies.ts";

// What a purge does for the entities that its events name. Each step can be taken again after a crash.

const PARALLEL_ENTITIES = 16;

export interface EntityPurgeParts extends AdvanceParts {
  store: Store;
  keyOf: KeyOf;
  erased: Erased;
  editions: Editions;
  entities: EntityTable;
}

/**
 * Comes before some of an anchor's events are deleted. It keeps the traits that they gave to entities. Unless the events
 * have expired, and so count in no figure, it also notes those entities for `refreshEntities`.
 */
export async function detachFromEntities(
  parts: EntityPurgeParts,
  anchorKey: string,
  gone: Entry[],
  { haveExpired, seen }: { haveExpired: boolean; seen: Set<string> },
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
        if (entity.entries.at(-1) !== entry) entity.entries.push(entry);
        removals.push(dedupRemoval(id, { fingerprint: fingerprintOf(entry.event, edition.id + anchorKey) }));
      }
    }
  }
  if (named.size === 0) return;
  if (!haveExpired)
    await entities.noteLosses(
      anchorKey,
      [...named].map(([id, { name, entries }]) => lossOf(parts.config, id, name, entries)),
    );
  await mapAtMost([...named], PARALLEL_ENTITIES, async ([id, { name, entries }]) => {
    const own = entries.filter(({ event }) =>
      typeOfEntity(parts.config, id)?.edition.keysOf(event).includes(name.key),
    );
    await keepTraits(parts, id, name, own, seen);
    if (!haveExpired) await notePurge(parts, id, name);
  });
  await store.write(removals);
}

/** The traits stay, so their part of a rollup is never spoiled. Nor is the time of the latest import, which is only a bound. */
function lossOf(config: Config, id: string, { key }: EntityName, entries: Entry[]): Loss {
  const type = typeOfEntity(config, id);
  const spoiled = (type?.definitions.measures ?? [])
    .filter(
      (measure) =>
        (isRunningTotal(measure) || measure.claims) && measure !== type?.traits && measure !== LATEST_IMPORT,
    )
    .filter(({ match }) => entries.some(({ event, order }) => match({ ...event, entityKey: key }, order)));
  return { id, orders: entries.map(({ order }) => order), spoiled: spoiled.map(({ hash }) => hash) };
}

/** Comes after an anchor's events have been deleted, and takes them out of the figures of the entities that they named. */
export async function refreshEntities(
  parts: EntityPurgeParts & { log: WorkLog },
  anchorKey: string,
  { isLast }: { isLast: boolean },
): Promise<void> {
  const { entities, log } = parts;
  for await (const losses of entities.losses(anchorKey)) {
    const byEntity = groupBy(losses, ({ id }) => id);
    await mapAtMost([...byEntity], PARALLEL_ENTITIES, async ([id, own]) => {
      const loss = {
        id,
        orders: own.flatMap(({ orders }) => orders),
        spoiled: own.flatMap(({ spoiled }) => spoiled),
      };
      await shrinkRollup(parts, loss, { isLast });
      await notePurge(parts, id);
      if (isLast) await forgetSender(parts, id, anchorKey);
    });
    await log.post([...byEntity.keys()].map(recomputeItem));
    if (isLast) await entities.forgetLosses(anchorKey, losses);
  }
}

/**
 * A reference to a deleted event still says who met the entity, and when. Purges that run at once can rewrite the same
 * row, so each also drops the others' references, which it would otherwise write back.
 */
async function forgetSender(
  parts: EntityPurgeParts & { log: WorkLog },
  id: string,
  anchorKey: string,
): Promise<void> {
  // The event of a later reference may be a new one that has yet to land.
  const settledBefore = parts.coordinator.settledBefore() ?? "~";
  const isPurged = ([sender, sequenceId]: Reference): boolean =>
    (sender === anchorKey && sequenceId < settledBefore) ||
    timeOfSequenceId(sequenceId) <= parts.erased.timeOf(sender);
  await dropReferences(
    parts,
    id,
    ({ references }) => references.some((each) => each?.[0] === anchorKey),
    (row, index, entry) => entry !== undefined || !isPurged(row.references[index] as Reference),
  );
  if (!(await forgetIfEmpty(parts, id))) return;
  // The entity was this person's alone, as a device often is. So its records and its webhooks go too.
  await forgetRecords(parts.store, [id], { through: parts.clock(), isLast: true });
  await parts.log.post([{ type: "erased", key: id, isProfileId: false }]);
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

/** Keeps the traits of an entity's events, so that they outlive those. `seen` lasts for the whole of one purge. */
export async function keepTraits(
  { config, erased, entities }: EntityPurgeParts,
  id: string,
  name: EntityName,
  entries: Entry[],
  seen: Set<string>,
): Promise<void> {
  const measure = typeOfEntity(config, id)?.traits;
  const erasedAt = erased.timeOf(unownedLogOf(id));
  const given = entries.flatMap((entry) => {
    const { event, order } = entry;
    const settings = measure?.match(event, order)?.summary as Setting[] | undefined;
    return settings && isFirstCopy(seen, id, entry) && event.time >= erasedAt ? settings : [];
  });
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
  if (await isInUse()) return false;
  await rollups.discard(id);
  await entities.changeKept(id, (kept) => (kept?.traits.length ? kept : undefined));
  // An erasure leaves a note even for an entity that has only unowned events, and so no name.
  if (!name) return false;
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
