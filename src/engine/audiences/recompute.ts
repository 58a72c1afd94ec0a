import type { Config } from "../../core/config/config.ts";
import { isEntityId, isPersonKey } from "../../core/entities/ids.ts";
import type { KeyOf } from "../../core/identity/identifier.ts";
import { namesReadBy } from "../../core/measure.ts";
import type { Mutation, Store } from "../../core/store.ts";
import { type Coordinator, maxSkewMs } from "../coordination/coordinator.ts";
import type { IdentityResolver, NamedPerson } from "../identity/identity-resolver.ts";
import { findSubject } from "../identity/subjects.ts";
import type { WorkLog } from "../jobs/work-log.ts";
import type { ReadEntity } from "../profiles/entity-facts.ts";
import type { ProfileSnapshot } from "../profiles/profile-snapshot.ts";
import type { Profiles } from "../profiles/profiles.ts";
import type { AuditTable } from "../storage/audit-table.ts";
import type { Cause } from "../storage/changes.ts";
import type { EntityTable } from "../storage/entity-table.ts";
import type { Erased } from "../storage/erasures.ts";
import type { EventRowAddress, EventTable } from "../storage/event-table.ts";
import type { Takeover } from "../storage/installation.ts";
import type { LinkTable } from "../storage/link-table.ts";
import type { Past, Published, PublishedProfile } from "../storage/published.ts";
import type { SequenceId } from "../storage/sequence-ids.ts";
import type { ShardTransaction } from "../storage/shard-transaction.ts";
import { ActiveProfile, MAX_REMEMBERED_IDS } from "./active-profile.ts";
import { adopt, isUnrecorded } from "./adopt.ts";
import { Causes } from "./causes.ts";
import { awaitingErasure } from "./erasures.ts";
import { Following } from "./following.ts";
import type { Generations } from "./generations.ts";
import type { Expiry, LiveEvent, Subscriber, Transition } from "./hooks.ts";
import { countedOfLost, pastOf, pastsOf, type ShardView } from "./pasts.ts";
import { isSplit, type Piece, piecesOf } from "./pieces.ts";
import { Reading } from "./reading.ts";
import { spareLinkRemovals } from "./spare-links.ts";
import { watchConsent } from "./watched-consent.ts";

// The ordinary way to update a key: read its links and events from the store, and work out what has changed and why.
// Nothing here writes to the step, so a slow recompute can be finished by a later one.

export interface RecomputeParts {
  links: LinkTable;
  entities: EntityTable;
  events: EventTable;
  log: WorkLog;
  store: Store;
  audit: AuditTable;
  config: Config;
  coordinator: Coordinator;
  erased: Erased;
  keyOf: KeyOf;
  profiles: Profiles;
  generations: Generations;
  subscriber: Subscriber;
  expiry: Expiry;
}

/** What one step of a shard knows. */
export interface StepView extends ShardView {
  transaction: ShardTransaction;
  resolver: IdentityResolver;
  /** Every acknowledged row up to here was visible before the resolver read anything. */
  visibleThrough: SequenceId;
  /** Every work item up to here has been read. */
  readThrough: SequenceId;
  takeover: Takeover;
  readEntity: ReadEntity;
}

export type Recomputed =
  | RecomputedPointer
  | RecomputedProfile
  /** The profile cannot be updated until these keys have been. */
  | { type: "waiting"; keys: string[] };

/** The key is not a profile's id. With no `person`, it is ignored or gone. */
export interface RecomputedPointer {
  type: "pointer";
  person: NamedPerson | undefined;
  past: Past | undefined;
  isGone: boolean;
  cause: Cause;
}

export interface RecomputedProfile {
  type: "profile";
  person: NamedPerson;
  snapshot: ProfileSnapshot | undefined;
  /** Its timer is the time at which it can next change. */
  profile: PublishedProfile;
  active: ActiveProfile | undefined;
  /** For the feed, in order. */
  changes: { type: "entered" | "exited" | "split"; audience: string | null; cause: Cause }[];
  transitions: Omit<Transition, "idempotencyKey">[];
  rivalEvents: LiveEvent[];
  /** It has counted events that the shard's cursor does not cover, so its row must be written even if nothing changed. */
  hasCountedElsewhere: boolean;
  retryAt: number | undefined;
  spareLinks: Mutation[];
}

export async function recompute(
  parts: RecomputeParts,
  view: StepView,
  key: string,
  row: Published | undefined,
  doubtful: EventRowAddress[],
): Promise<Recomputed> {
  const { erased, generations } = parts;
  const { resolver, transaction, takeover, visibleThrough } = view;
  const person = await findSubject(parts, resolver, key);
  if (person?.id !== key) {
    const { hasNewRules } = await generations.editsSince(row?.profile ? [row.profile.generation] : []);
    const isGone = !person && !(await resolver.isKnown(key));
    const past = await pastOf(view, key, row);
    return { type: "pointer", person, past, isGone, cause: hasNewRules ? "definition" : "identity" };
  }
  if (!erased.isEmpty && (await awaitingErasure(transaction, erased, person.keys)).length > 0)
    return { type: "waiting", keys: [] };
  const { pasts, unreleased } = await pastsOf(view, person, row);
  if (unreleased.length > 0) return { type: "waiting", keys: unreleased };

  const { countedThrough } = takeover;
  const reading = await Reading.of(parts.profiles, {
    person,
    pasts,
    lost: countedOfLost(view, person, row),
    doubtful,
    now: transaction.now,
    visibleThrough,
    countedThrough,
    skewMs: maxSkewMs(parts.coordinator),
    readEntity: view.readEntity,
    rivalNames: parts.subscriber.rivalNames,
  });
  reading.following = await Following.of(parts, view, pasts, reading);
  if (reading.following?.behind.length) return { type: "waiting", keys: reading.following.behind };
  const result = await describe(parts, view, person, reading, row);
  if (reading.current?.definitions.watchesConsent) await watchConsent(parts, resolver, result, row?.profile);
  let pieces = piecesOf(person, pasts, parts.config.identity);
  if (takeover.restoredAsOf !== undefined && pieces.some(isUnrecorded)) {
    const at = Math.min(takeover.restoredAsOf, transaction.now);
    const adopted = await adopt(parts, { person, pieces, reading, links: resolver.links, at });
    for (const audience of adopted.audiences)
      result.changes.push({ type: "entered", audience, cause: "import" });
    pieces = adopted.pieces;
  }
  await compare(parts, view, result, pieces, reading, row);
  // A baseline can read entities that the profile itself does not.
  if (reading.following?.behind.length) return { type: "waiting", keys: reading.following.behind };
  await expire(parts, result, reading, row);
  return result;
}

async function describe(
  parts: RecomputeParts,
  { transaction: { now }, resolver, owns }: StepView,
  person: NamedPerson,
  { current, counted, idHashes, keysWithNews, following, rivalEvents }: Reading,
  row: Published | undefined,
): Promise<RecomputedProfile> {
  const { config, keyOf, generations } = parts;
  const keptFrom = config.retention.keptFrom(now);
  const spareLinks: Mutation[] = [];
  for (const key of person.keys.filter(isPersonKey))
    spareLinks.push(...spareLinkRemovals(parts, key, await resolver.links.around(key), keptFrom));
  return {
    type: "profile",
    person,
    snapshot: current,
    profile: {
      others: person.keys.filter((key) => key !== person.id).sort(),
      shared: person.shared.map(keyOf).sort(),
      tangled: person.tangled.map(keyOf).sort(),
      exists: current !== undefined,
      audiences: current?.audiences ?? [],
      records: current?.records ?? [],
      followed: current?.consultedEntities.length ? following?.followed : undefined,
      generation: generations.current,
      at: now,
      timer: current?.changesAt,
      watched: namesReadBy(current?.consulted ?? []),
      counted,
      purgedBefore: undefined,
    },
    active:
      current && idHashes.length <= MAX_REMEMBERED_IDS
        ? ActiveProfile.ofSnapshot(current, idHashes)
        : undefined,
    changes: [],
    transitions: [],
    rivalEvents,
    hasCountedElsewhere: row !== undefined && ![...keysWithNews].every(owns),
    retryAt: undefined,
    spareLinks,
  };
}

async function compare(
  parts: RecomputeParts,
  { transaction: { now }, resolver: { links }, takeover: { endsAt = "", restoredAsOf } }: StepView,
  { person, profile, changes, transitions }: RecomputedProfile,
  pieces: Piece[],
  reading: Reading,
  row: Published | undefined,
): Promise<void> {
  const { generations, subscriber, audit, erased, keyOf, config } = parts;
  const records = pieces.flatMap(({ recorded }) => recorded ?? []);
  const own = pieces.find(({ id }) => id === person.id);
  const hasSplit = row?.profile?.exists && own && isSplit(own);
  const atStake = new Set([...records.flatMap(({ audiences }) => audiences), ...profile.audiences]);
  if (atStake.size === 0 && !hasSplit) return;

  const edits = await generations.editsSince(records.map(({ generation }) => generation));
  // An upgrade moves some events to other anchors, whose profiles have no record of the earlier rules.
  if (!restoredAsOf && reading.firstHistory && reading.firstHistory <= endsAt)
    edits.hasNewRules = edits.isUpgrade = true;
  if (hasSplit)
    changes.push({ type: "split", audience: null, cause: edits.hasNewRules ? "definition" : "identity" });
  const erasedAt = Math.max(
    ...[...person.keys, ...records.flatMap(({ others }) => others)].map((key) => erased.timeOf(key)),
    reading.current?.subject.entity?.()?.purgedAt ?? 0,
  );
  const causes = new Causes({
    person,
    pieces,
    reading,
    edits,
    editedAt: generations.since,
    erasedAt,
    now,
    links,
    audit,
    keyOf,
    config,
  });
  // An id that merged into another has left every list, even if it comes back before that profile has taken it.
  const listed = row?.profile?.audiences ?? changes.map(({ audience }) => audience);
  for (const audience of atStake) {
    const isMember = profile.audiences.includes(audience);
    const type = isMember ? "entered" : "exited";
    if (isMember !== listed.includes(audience))
      changes.push({ type, audience, cause: await causes.causeOf(audience) });
    const isNews = isMember !== (own?.recorded?.audiences.includes(audience) ?? false);
    if ((!isNews && pieces.length === 1) || !subscriber.reactsTo(type, audience)) continue;
    const reach = await causes.reachOf(audience);
    if (reach === "all" || (reach === "backfill" && !edits.isUpgrade))
      transitions.push({ type, audience, isBackfill: reach === "backfill" });
  }
}

/** It comes last, since the baseline may need the events that it deletes. */
async function expire(
  { config, expiry }: RecomputeParts,
  result: RecomputedProfile,
  { current, firstHistory }: Reading,
  row: Published | undefined,
): Promise<void> {
  const { person, profile } = result;
  // An entity cannot see its references to events that have been purged already.
  if (config.retention.lengthMs === undefined || (current && !current.hasExpired && !isEntityId(person.id)))
    return;
  const hasSameEvents = !firstHistory && row?.profile?.others.join() === profile.others.join();
  const expired = await expiry(
    person,
    current,
    profile.at,
    hasSameEvents ? row?.profile?.purgedBefore : undefined,
  );
  profile.purgedBefore = expired.purgedBefore;
  result.retryAt = expired.retryAt;
}
