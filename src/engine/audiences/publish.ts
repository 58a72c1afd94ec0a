import { countsAmong, latestArrival } from "../../core/aggregates/imports.ts";
import type { Outlook } from "../../core/config/definitions.ts";
import type { Json } from "../../core/json.ts";
import { emptyResult } from "../../core/measure.ts";
import { isoTime } from "../../core/timestamp.ts";
import { NEVER } from "../../core/window.ts";
import { joined } from "../../util/groups.ts";
import type { Context } from "../context.ts";
import type { WorkLog } from "../jobs/work-log.ts";
import { Mark, type Marks } from "../storage/marks.ts";
import { causesOf } from "./causes.ts";
import type { Cause } from "./feed.ts";
import type { Generations } from "./generations.ts";
import {
  isSameStanding,
  type MembershipState,
  type Past,
  type Published,
  pastsOf,
  writePublished,
} from "./published.ts";
import type { ShardTransaction } from "./shard-transaction.ts";

export interface Publisher {
  draft: ShardTransaction;
  context: Context;
  generations: Generations;
  log: WorkLog;
}

/** A profile as it is now. */
export interface Finding
  extends Pick<MembershipState, "others" | "shared" | "tangled" | "exists" | "audiences" | "purgedBefore"> {
  id: string;
  outlook: Outlook;
  imports: Json;
  eventCount: number;
  firstSeen: number | undefined;
}

/** A person has really entered or left an audience, whatever has become of their ids. */
export interface Transition {
  type: "entered" | "exited";
  audience: string;
  cause: Cause;
  /** The same if the step is taken again after a crash, and for no other crossing. */
  occasion: string;
}

export function without<Item>(items: Item[], unwanted: Item[]): Item[] {
  if (items.length === 0 || unwanted.length === 0) return items;
  const set = new Set(unwanted);
  return items.filter((item) => !set.has(item));
}

/** Tells the feed how a profile differs from what was last published, and records that. */
export async function publish(
  publisher: Publisher,
  row: Published | undefined,
  finding: Finding,
  marks: Marks,
): Promise<Transition[]> {
  const { draft, generations } = publisher;
  const { id, outlook, imports, others, audiences } = finding;
  const old = row?.standing;
  const lost = without(old?.others ?? [], others);
  const gained = old ? without(others, old.others) : row ? [id, ...others] : others;
  const pasts = gained.length > 0 ? await pastsOf(draft, id, gained) : new Map<string, Past>();
  const involved = old ? [old, ...pasts.values()] : [...pasts.values()];
  const importedAt = latestArrival(imports);
  // An id that was erased or had expired counts from 0 again, but has a new first event.
  const turn = (old ?? row?.left)?.turn ?? 0;

  const isEventful = lost.length + audiences.length > 0 || involved.some((past) => past.audiences.length > 0);
  const crossings = isEventful
    ? await announce(publisher, finding, { old, lost, pasts, involved, turn }, marks)
    : [];

  const standing: MembershipState = {
    others,
    shared: finding.shared,
    tangled: finding.tangled,
    exists: finding.exists,
    audiences,
    purgedBefore: finding.purgedBefore,
    generation: generations.current,
    watched: outlook.watched,
    imported: countsAmong(imports, outlook.watched),
    importedAt,
    // A backup lacks this count. Starting from 0 again would give new webhooks the ids of earlier ones.
    turn: marks & Mark.RESTORED ? Math.max(turn, draft.now) : turn + Number(crossings.length > 0),
    timer: keepTimer(draft, id, old?.timer, outlook.changesAt),
  };
  if (!old || !isSameStanding(old, standing)) {
    const left = old && lost.length > 0 ? pastOf(old, lost) : row?.left;
    writePublished(draft, id, { of: id, formerly: old ? row?.formerly : row?.of, standing, left });
  }
  return marks & Mark.RESTORED ? [] : crossings;
}

/** Where a profile has come from. */
export interface Origin {
  old: MembershipState | undefined;
  /** The keys that it no longer has. */
  lost: string[];
  /** The profiles that its new keys were in, by id. */
  pasts: Map<string, Past>;
  /** Those, and itself. */
  involved: Past[];
  turn: number;
}

async function announce(
  publisher: Publisher,
  finding: Finding,
  origin: Origin,
  marks: Marks,
): Promise<Transition[]> {
  const { draft, context } = publisher;
  const { id, firstSeen, others, audiences } = finding;
  const { old, lost, pasts, involved, turn } = origin;
  const causeOf = await causesOf(publisher, finding, origin, marks);

  const before = old?.audiences ?? [];
  if (lost.length > 0 && old?.exists)
    draft.announce({ type: "split", profile: id, audience: null, cause: causeOf(null) });
  for (const [type, audience] of differences(before, before, audiences))
    draft.announce({ type, profile: id, audience, cause: causeOf(audience) });

  const brought = without([...new Set(joined(involved.map((past) => past.audiences)))], before);
  // Any new device is in an audience such as `orders == 0`. That says nothing of a person who was known not to be.
  const unproven = (brought.length > 0 ? blankVerdict(context, id, draft.now).audiences : []).filter(
    (audience) => involved.some((past) => past.exists && !past.audiences.includes(audience)),
  );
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
    occasion: `${id} ${turn} ${firstSeen && isoTime(firstSeen)}`,
  }));
}

/** Records that a key is not a profile's id, and tells the feed if it was. */
export async function publishPointer(
  { draft, generations }: Publisher,
  key: string,
  row: Published | undefined,
  into: string,
  marks: Marks,
): Promise<void> {
  const old = row?.standing;
  if (old?.exists) {
    const isRedefined = await generations.changesSince([old.generation]);
    const cause = isRedefined(null) ? "definition" : marks & Mark.IMPORTED ? "import" : "identity";
    if (into) draft.announce({ type: "merged", profile: key, audience: null, into, cause });
    for (const audience of old.audiences) draft.announce({ type: "exited", profile: key, audience, cause });
  }
  writePublished(draft, key, {
    of: into,
    formerly: row?.of,
    left: old ? pastOf(old, old.others) : row?.left,
  });
}

/** What the definitions make of a profile whose events none of them reads. */
export function blankVerdict(
  { config }: Context,
  profileId: string,
  now: number,
): Pick<Finding, "audiences" | "outlook"> {
  return config.definitions.audiencesOf({ profileId, now, resultOf: emptyResult });
}

function differences(notNew: string[], held: string[], now: string[]): [Transition["type"], string][] {
  const found: [Transition["type"], string][] = [];
  for (const audience of without(held, now)) found.push(["exited", audience]);
  for (const audience of without(now, notNew)) found.push(["entered", audience]);
  return found;
}

/** A pending timer that is early enough is kept, so most events set none. */
function keepTimer(
  draft: ShardTransaction,
  id: string,
  pending: number | undefined,
  changesAt: number,
): number | undefined {
  if (changesAt === NEVER) return undefined;
  if (pending !== undefined && pending > draft.now && pending <= changesAt) return pending;
  draft.setTimer(changesAt, id);
  return changesAt;
}

function pastOf(
  { exists, audiences, generation, importedAt, turn }: MembershipState,
  others: string[],
): Past {
  return { others, exists, audiences, generation, importedAt, turn };
}
