import { countsAmong, latestArrival } from "../../core/aggregates/imports.ts";
import type { Config } from "../../core/config/config.ts";
import type { Outlook } from "../../core/config/definitions.ts";
import type { Json } from "../../core/json.ts";
import { emptyResult } from "../../core/measure.ts";
import { isoTime } from "../../core/timestamp.ts";
import { NEVER } from "../../core/window.ts";
import { assert } from "../../util/assert.ts";
import { joined } from "../../util/groups.ts";
import type { WorkLog } from "../jobs/work-log.ts";
import { Mark, type Marks } from "../storage/marks.ts";
import type { MembershipState, Past, Published } from "../storage/published.ts";
import { isSameMembership, writePublished } from "../storage/published.ts";
import type { ShardTransaction } from "../storage/shard-transaction.ts";
import { causesOf } from "./causes.ts";
import type { Generations } from "./generations.ts";
import type { Transition } from "./hooks.ts";
import { pastsOf } from "./pasts.ts";

export interface Publisher {
  transaction: ShardTransaction;
  config: Config;
  generations: Generations;
  log: WorkLog;
}

/** A profile as it has just been computed, to be compared with its published row. */
export interface ComputedProfile
  extends Pick<MembershipState, "others" | "shared" | "tangled" | "exists" | "audiences" | "purgedBefore"> {
  id: string;
  outlook: Outlook;
  imports: Json;
  eventCount: number;
  firstSeen: number | undefined;
}

export function without<Item>(items: Item[], unwanted: Item[]): Item[] {
  if (items.length === 0 || unwanted.length === 0) return items;
  const set = new Set(unwanted);
  return items.filter((item) => !set.has(item));
}

/** Announces in the feed how a profile differs from its published row, updates the row, and returns the transitions. */
export async function publish(
  publisher: Publisher,
  row: Published | undefined,
  computed: ComputedProfile,
  marks: Marks,
): Promise<Transition[]> {
  const { transaction, generations } = publisher;
  const { id, outlook, imports, others, audiences } = computed;
  assert(!others.includes(id), "a profile's id is not among its other keys");
  const old = row?.membership;
  const lost = without(old?.others ?? [], others);
  const gained = old ? without(others, old.others) : row ? [id, ...others] : others;
  const pasts = gained.length > 0 ? await pastsOf(transaction, id, gained) : new Map<string, Past>();
  const involved = old ? [old, ...pasts.values()] : [...pasts.values()];
  const importedAt = latestArrival(imports);
  // An id that was erased or has expired counts from 0 again. Its new first event keeps its idempotency keys unique.
  const turn = (old ?? row?.left)?.turn ?? 0;

  const isEventful = lost.length + audiences.length > 0 || involved.some((past) => past.audiences.length > 0);
  const transitions = isEventful
    ? await announce(publisher, computed, { old, lost, pasts, involved, turn }, marks)
    : [];

  const membership: MembershipState = {
    others,
    shared: computed.shared,
    tangled: computed.tangled,
    exists: computed.exists,
    audiences,
    purgedBefore: computed.purgedBefore,
    generation: generations.current,
    watched: outlook.watched,
    imported: countsAmong(imports, outlook.watched),
    importedAt,
    // A backup lacks this count. Starting from 0 again would give new webhooks the ids of earlier ones.
    turn: marks & Mark.RESTORED ? Math.max(turn, transaction.now) : turn + Number(transitions.length > 0),
    timer: keepTimer(transaction, id, old?.timer, outlook.changesAt),
  };
  if (!old || !isSameMembership(old, membership)) {
    const left = old && lost.length > 0 ? pastOf(old, lost) : row?.left;
    writePublished(transaction, id, { of: id, formerly: old ? row?.formerly : row?.of, membership, left });
  }
  return marks & Mark.RESTORED ? [] : transitions;
}

/** How a profile's keys differ from those in its published row. */
export interface Origin {
  old: MembershipState | undefined;
  /** The keys that the profile no longer has. */
  lost: string[];
  /** The profiles that its new keys were in, by id. */
  pasts: Map<string, Past>;
  /** Those profiles, together with its own earlier state. */
  involved: Past[];
  turn: number;
}

async function announce(
  publisher: Publisher,
  computed: ComputedProfile,
  origin: Origin,
  marks: Marks,
): Promise<Transition[]> {
  const { transaction, config } = publisher;
  const { id, firstSeen, others, audiences } = computed;
  const { old, lost, pasts, involved, turn } = origin;
  const causeOf = await causesOf(publisher, computed, origin, marks);

  const before = old?.audiences ?? [];
  if (lost.length > 0 && old?.exists)
    transaction.announce({ type: "split", profile: id, audience: null, cause: causeOf(null) });
  for (const [type, audience] of differences(before, before, audiences))
    transaction.announce({ type, profile: id, audience, cause: causeOf(audience) });

  const brought = without([...new Set(joined(involved.map((past) => past.audiences)))], before);
  // Every new device is in an audience such as `orders == 0`. So merging one in does not show that the person was
  // ever in that audience, if another of the merged profiles was known to be outside it.
  const unproven = (
    brought.length > 0 ? audiencesWithoutEvents(config, id, transaction.now).audiences : []
  ).filter((audience) => involved.some((past) => past.exists && !past.audiences.includes(audience)));
  const proven = without(brought, unproven);
  const merged = joined(
    [...pasts].filter(([pastId]) => others.includes(pastId)).map(([, past]) => past.audiences),
  );
  const everIn = [...before, ...proven];
  const surelyIn = [...before, ...proven.filter((audience) => merged.includes(audience))];
  return differences(everIn, surelyIn, audiences).map(([type, audience]) => ({
    type,
    audience,
    cause: causeOf(audience),
    idempotencyKey: `${id} ${turn} ${firstSeen && isoTime(firstSeen)}`,
  }));
}

/** Records that a key belongs to the profile `into`. If the key was a profile's id until now, the feed announces the merge. */
export async function publishPointer(
  { transaction, generations }: Publisher,
  key: string,
  row: Published | undefined,
  into: string,
  marks: Marks,
): Promise<void> {
  assert(into !== key, "a key that is its profile's id is published as a profile");
  const old = row?.membership;
  if (old?.exists) {
    const isRedefined = await generations.changesSince([old.generation]);
    const cause = isRedefined(null) ? "definition" : marks & Mark.IMPORTED ? "import" : "identity";
    if (into) transaction.announce({ type: "merged", profile: key, audience: null, into, cause });
    for (const audience of old.audiences)
      transaction.announce({ type: "exited", profile: key, audience, cause });
  }
  writePublished(transaction, key, {
    of: into,
    formerly: row?.of,
    left: old ? pastOf(old, old.others) : row?.left,
  });
}

/** The audiences of a profile that has no event that any definition reads. */
export function audiencesWithoutEvents(
  config: Config,
  profileId: string,
  now: number,
): Pick<ComputedProfile, "audiences" | "outlook"> {
  return config.definitions.audiencesOf({ profileId, now, resultOf: emptyResult });
}

/** An audience in `held` but not in `now` is an exit. One in `now` but not in `notNew` is an entry. */
function differences(notNew: string[], held: string[], now: string[]): [Transition["type"], string][] {
  const found: [Transition["type"], string][] = [];
  for (const audience of without(held, now)) found.push(["exited", audience]);
  for (const audience of without(now, notNew)) found.push(["entered", audience]);
  return found;
}

/** A pending timer that is early enough is kept, so most events set none. */
function keepTimer(
  transaction: ShardTransaction,
  id: string,
  pending: number | undefined,
  changesAt: number,
): number | undefined {
  if (changesAt === NEVER) return undefined;
  if (pending !== undefined && pending > transaction.now && pending <= changesAt) return pending;
  transaction.setTimer(changesAt, "profile", id);
  return changesAt;
}

function pastOf(
  { exists, audiences, generation, importedAt, turn }: MembershipState,
  others: string[],
): Past {
  return { others, exists, audiences, generation, importedAt, turn };
}
