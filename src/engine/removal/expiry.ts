import { Accumulator } from "../../core/aggregates/accumulator.ts";
import { count } from "../../core/aggregates/count.ts";
import type { Config } from "../../core/config/config.ts";
import { isRefusal } from "../../core/consent/statements.ts";
import { typeOfEntity } from "../../core/entities/entity.ts";
import { entityNamedBy, isEntityId } from "../../core/entities/ids.ts";
import { laterText } from "../../core/json.ts";
import { LATEST_IMPORT, TRAITS } from "../../core/measure.ts";
import { DAY_MS } from "../../core/retention.ts";
import { type SortKey, sortKeyAt } from "../../core/sort-key.ts";
import { NEVER } from "../../core/window.ts";
import type { Expired, Expiry } from "../audiences/hooks.ts";
import { type ClockHistory, TRIAL_MS } from "../coordination/clock-history.ts";
import type { NamedPerson } from "../identity/identity-resolver.ts";
import { relink } from "../identity/relink.ts";
import type { WorkLog } from "../jobs/work-log.ts";
import type { ProfileSnapshot } from "../profiles/profile-snapshot.ts";
import type { Profiles } from "../profiles/profiles.ts";
import type { RollupParts } from "../profiles/rollups/rollup.ts";
import { Rollup } from "../profiles/rollups/rollup.ts";
import { shrinkRollup } from "../profiles/rollups/shrink-rollup.ts";
import { forgetCaps } from "../storage/caps.ts";
import type { Erased } from "../storage/erasures.ts";
import type { Clock } from "../storage/sequence-ids.ts";
import { type SequenceId, sequenceIdAt } from "../storage/sequence-ids.ts";
import { deleteAllMentions } from "../storage/verdicts.ts";
import { recomputeItem } from "../storage/work-item.ts";
import { dropReferences, forgetIfEmpty, keepTraits } from "./entity-purge.ts";
import { forgetRecords } from "./firing-records.ts";
import type { PurgeParts } from "./purge.ts";
import { type Fate, purgeEvents, purgeLinks, purgeName } from "./purge.ts";

/** This allows for the clock of the server that stored an event being a little different from ours. */
const MARGIN_MS = 600_000;

interface ExpiryParts extends PurgeParts, RollupParts {
  config: Config;
  clock: Clock;
  clockHistory: ClockHistory;
  erased: Erased;
  log: WorkLog;
  profiles: Profiles;
}

export function expiryOver(parts: ExpiryParts): Expiry {
  return (person, snapshot, now, purgedBefore) => expire(parts, person, snapshot, now, purgedBefore);
}

async function expire(
  parts: ExpiryParts,
  person: NamedPerson,
  snapshot: ProfileSnapshot | undefined,
  now: number,
  purgedBefore: number | undefined,
): Promise<Expired> {
  const { config, clockHistory, log, profiles } = parts;
  const confirmed = Math.min(clockHistory.confirmedNow(), now);
  const keptFrom = config.retention.keptFrom(confirmed);
  // What has expired only by a clock that may be wrong is kept for now.
  const isInDoubt = keptFrom < config.retention.keptFrom(now);
  const retryAt = isInDoubt ? now + Math.min(now - confirmed, TRIAL_MS) : undefined;
  const importedAt = snapshot ? Number(snapshot.subject.resultOf(LATEST_IMPORT).value) : now;
  if (isEntityId(person.id)) {
    // With no event left it has no timer, so this is its last purge, and has to read the whole log.
    const isLast = (snapshot?.firstSeen ?? NEVER) === NEVER;
    const isDue = purgedBefore !== keptFrom || isLast;
    const isDone =
      !isDue || (await dropExpiredReferences(parts, person, keptFrom, isLast ? now : importedAt));
    if (!snapshot && (await forgetIfEmpty(parts, person.id))) await log.post([recomputeItem(person.id)]);
    return isDone
      ? { purgedBefore: keptFrom, retryAt }
      : { purgedBefore: undefined, retryAt: now + MARGIN_MS };
  }
  if (snapshot) {
    if (purgedBefore !== keptFrom) await dropExpired(parts, person, keptFrom, importedAt);
    return { purgedBefore: keptFrom, retryAt };
  }
  const hasEventsLeft = isInDoubt && (await profiles.observe(person, { now: confirmed }));
  const recompute = (keys: string[]): Promise<void> => log.post(keys.map(recomputeItem));
  if (!hasEventsLeft && keptFrom > 0 && (await removeExpired(parts, person, keptFrom, recompute)))
    await recompute(person.keys);
  return { purgedBefore: undefined, retryAt };
}

/** Deletes a profile's expired events, except those that still supply one of its traits. */
async function dropExpired(
  parts: ExpiryParts,
  { keys }: NamedPerson,
  keptFrom: number,
  importedAt: number,
): Promise<void> {
  const before = boundOfExpired(parts, keptFrom, importedAt);
  for (const key of keys) {
    const traits = new Accumulator(TRAITS.aggregate);
    const expired = new Map<string, SortKey>();
    for await (const { entries } of Rollup.empty(parts, key).tail([], { before })) {
      for (const { event, order, fingerprint } of entries) {
        if (event.time < keptFrom) expired.set(fingerprint, order);
        traits.add(TRAITS.match(event, order)?.summary ?? []);
      }
    }
    const holders = new Set((traits.summary() as [string, unknown, SortKey][]).map(([, , order]) => order));
    const spared = new Set(
      [...expired].filter(([, order]) => holders.has(order)).map(([fingerprint]) => fingerprint),
    );
    if (expired.size === spared.size) continue;

    await purgeEvents(
      parts,
      key,
      ({ event, fingerprint }): Fate => {
        if (spared.has(fingerprint)) return "kept";
        return expired.has(fingerprint) ? "gone" : event.time < keptFrom ? "duplicate" : "kept";
      },
      { before, keeps: () => true, haveExpired: true },
    );
    await discardIfHalfExpired(parts, key, keptFrom);
  }
}

/**
 * An entity's references go when their events expire, whether or not those have been purged yet. Its traits stay.
 * Resolves to false if some have to be looked at again later.
 */
async function dropExpiredReferences(
  parts: ExpiryParts,
  { id, own }: NamedPerson,
  keptFrom: number,
  importedAt: number,
): Promise<boolean> {
  const edition = typeOfEntity(parts.config, id)?.edition.id;
  // The event of a recent reference may be missing only because it has yet to land.
  const landedBefore = sequenceIdAt(parts.clock() - MARGIN_MS);
  const seen = new Set<string>();
  let isDone = true;
  await dropReferences(
    parts,
    id,
    (row) => row.edition === edition,
    (row, _, entry) => {
      if (entry) return entry.event.time >= keptFrom;
      const mayLand = row.sequenceId > landedBefore;
      isDone &&= !mayLand;
      return mayLand;
    },
    {
      before: boundOfExpired(parts, keptFrom, importedAt),
      onDropping: (entries) => keepTraits(parts, id, entityNamedBy(own[0] as string), entries, seen),
    },
  );
  await discardIfHalfExpired(parts, id, keptFrom);
  // An erasure finds a person's inputs by their events, so it could not find these.
  const floor = sortKeyAt(keptFrom);
  const [firstEvent = floor] = (await parts.rollups.read(id))?.head.timeline[0] ?? [];
  if (firstEvent < floor) await shrinkRollup(parts, { id, orders: [], spoiled: [] }, { floor });
  return isDone;
}

/** Only the start of a log has to be read. An event that was not imported arrived within a day of its time. */
function boundOfExpired({ clockHistory }: ExpiryParts, keptFrom: number, importedAt: number): SequenceId {
  return sequenceIdAt(Math.max(keptFrom + DAY_MS, importedAt, clockHistory.wasAheadUntil) + MARGIN_MS);
}

async function discardIfHalfExpired(parts: ExpiryParts, key: string, keptFrom: number): Promise<void> {
  // A rollup's timeline still lists expired events, so the rollup is discarded once they make up half of it.
  const timeline = (await Rollup.load(parts, key)).timeline();
  const countBefore = async (until: number): Promise<number> =>
    count.merge(await timeline.summaries({ from: "", until: sortKeyAt(until) }, [], () => {}));
  const isHalfExpired = await Promise.all([keptFrom, NEVER].map(countBefore)).then(
    ([gone = 0, all = 0]) => gone > 0 && 2 * gone >= all,
    // The rollup has just been replaced. The next day's purge checks again.
    () => false,
  );
  if (isHalfExpired) await parts.rollups.discard(key);
}

/**
 * Removes a profile that has no event left, with the links that its events made. Resolves to false if there was
 * nothing to remove, as for a shared identifier that never had an event.
 */
async function removeExpired(
  parts: ExpiryParts,
  person: NamedPerson,
  keptFrom: number,
  onUnlinked: (keys: string[]) => Promise<void>,
): Promise<boolean> {
  const { store, clock } = parts;
  let latest: SequenceId = "";
  for (const key of person.keys) {
    await purgeEvents(
      parts,
      key,
      ({ event, sequenceId }) => {
        if (event.time >= keptFrom) return "kept";
        latest = laterText(latest, sequenceId);
        return "gone";
      },
      { keeps: isRefusal, haveExpired: true },
    );
  }
  if (latest === "") return false;

  const neighbours = new Set<string>();
  const note = (keys: string[]): Promise<void> => {
    for (const key of keys) neighbours.add(key);
    return onUnlinked(keys);
  };
  // A link that was written later than this belongs to a new event, whose own row may not have landed yet.
  const through = laterText(latest, sequenceIdAt(clock() - MARGIN_MS));
  for (const name of person.own) {
    await purgeLinks(parts, name, ({ kind, madeIn }) => madeIn <= through && kind !== "incoming", note);
  }
  for (const key of person.keys) {
    await parts.rollups.discard(key);
    await forgetCaps(store, key, clock());
    await deleteAllMentions(store, key);
  }
  await forgetRecords(store, person.keys, { through: clock(), ofOthersThrough: keptFrom - 1, isLast: true });
  for (const key of new Set([...person.keys, ...neighbours])) await purgeName(parts, key);
  for (const key of person.keys) await relink(parts, key);
  return true;
}
