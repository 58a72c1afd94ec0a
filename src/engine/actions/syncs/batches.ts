import type { Json } from "../../../core/json.ts";
import { hashOfRecord, type Sync } from "../../../core/sync.ts";
import { groupBy, groupsOf, joined, mapAtMost } from "../../../util/groups.ts";
import type { Profiles } from "../../profiles/profiles.ts";
import { peekReady, type Queued } from "../../storage/sync-queues.ts";
import { readSharer, type SyncRecord } from "../../storage/sync-records.ts";
import { refused } from "./answers.ts";
import { changeFor, type Ledger } from "./ledger.ts";

// The half of a sync that sends. A round takes records from the front of the ready queue, checks each against the profile
// as it is now, and groups them into requests. A record that fails keeps its place, so changes stay in order.

/** How long a record waits for the background to catch up with a profile, or for another record's removal. */
const POSTPONED_MS = 1000;
const POSTPONED_BY_REFUSAL_MS = 60_000;
const PARALLEL_REQUESTS = 16;
/** A refusal of consent counts until its record is checked, so a round is kept short. One batch may be larger. */
const RECORDS_PER_ROUND = 256;
/** A round's rows must fit in one step. */
const MAX_ROUND_CHARACTERS = 2 * 2 ** 20;
const CHARACTERS_PER_RECORD = 400;
const MAX_RECORD_CHARACTERS = 64 * 1024;
const PARALLEL_READS = 16;

export type Change = "add" | "remove";

export interface Batch {
  change: Change;
  records: { hash: string; value: Json; wasThere: boolean }[];
}

export interface Round {
  batches: Batch[];
  /** The front of the ready queue. */
  queued: Queued[];
}

/** `takeTurn` says whether the rate allows one more request. */
export async function beginRound(
  ledger: Ledger,
  sync: Sync,
  profiles: Profiles,
  takeTurn: (change: Change) => boolean,
): Promise<Round> {
  const { store, state, now } = ledger.transaction;
  // It looks past one round's worth, so that a mix of additions and removals still fills its batches.
  const queued = await peekReady(store, sync.key, state.ready, 2 * requestsOf(sync.batch) * sync.batch);
  const hashes = [...new Set(queued.map(({ hash }) => hash))];
  await ledger.load(hashes);
  const ready = hashes.filter((hash) => ledger.get(hash)?.due === "now");
  // The other side may take two records for one entry, so a removal must not overtake an addition.
  const removals = ready.filter((hash) => changeFor(ledger.get(hash) as SyncRecord) === "remove");
  if (removals.length === 0) await ledger.load(ready.flatMap((hash) => ledger.get(hash)?.replaces ?? []));

  const groups = new Map<number, string[]>();
  // After a failure, one request finds out whether the other side is back.
  let spare = state.outage ? 1 : PARALLEL_REQUESTS;
  for (const hash of removals.length > 0 ? removals : ready) {
    const record = ledger.get(hash) as SyncRecord;
    const waitsUntil = blockedUntil(ledger, record, now);
    if (waitsUntil) {
      ledger.update(hash, { due: waitsUntil });
      continue;
    }
    const { change, size } = kindOf(record, sync);
    const group = groups.get(size) ?? [];
    if (group.length % size === 0) {
      if (spare === 0 || group.length === size * requestsOf(size)) continue;
      if (!takeTurn(change)) break;
      spare--;
    }
    groups.set(size, group);
    group.push(hash);
  }
  return { batches: await check(ledger, sync, profiles, joined([...groups.values()])), queued };
}

/** How many requests of this size a round may have. */
function requestsOf(size: number): number {
  return Math.min(Math.ceil(RECORDS_PER_ROUND / size), PARALLEL_REQUESTS);
}

/** A new record waits until those that it replaces have been removed. */
function blockedUntil(
  ledger: Ledger,
  { replaces = [], holders }: SyncRecord,
  now: number,
): number | undefined {
  const leaving = replaces
    .flatMap((hash) => ledger.get(hash) ?? [])
    .filter((old) => changeFor(old) === "remove");
  if (holders === 0 || leaving.length === 0) return undefined;
  return now + (leaving.some(({ refusal }) => refusal) ? POSTPONED_BY_REFUSAL_MS : POSTPONED_MS);
}

/** Records go in one request only if they are of one kind. */
function kindOf(record: SyncRecord, sync: Sync): { change: Change; size: number } {
  return { change: changeFor(record) as Change, size: Math.min(record.batch ?? sync.batch, sync.batch) };
}

/**
 * The published rows may be behind. So a record is added only if a holder still gives it, which checks the policy too.
 * It is removed only if its last holder's person no longer gives it, which they may under a new id after a login.
 */
async function check(ledger: Ledger, sync: Sync, profiles: Profiles, hashes: string[]): Promise<Batch[]> {
  const { store, now } = ledger.transaction;
  let characters = 0;
  const checked = await mapAtMost(hashes, PARALLEL_READS, async (hash) => {
    const record = ledger.get(hash) as SyncRecord;
    const kind = kindOf(record, sync);
    const isAdded = kind.change === "add";
    const id = isAdded ? (record.witness ?? (await readSharer(store, sync.key, hash))) : record.former;
    const snapshot = id === undefined ? undefined : await profiles.snapshotOfMember(id);
    const given = snapshot?.audiences.includes(sync.audience) ? sync.recordOf(snapshot.subject).value : null;
    if (isAdded !== (given !== null && hashOfRecord(given) === hash))
      return void ledger.update(hash, { due: now + POSTPONED_MS });

    const value = isAdded ? given : (record.value as Json);
    const size = JSON.stringify(value).length;
    if (size > MAX_RECORD_CHARACTERS)
      return void ledger.update(hash, refused(record, "The record is over 64 KB.", now));
    characters += size + CHARACTERS_PER_RECORD;
    if (characters > MAX_ROUND_CHARACTERS) return undefined;
    // From here on nobody knows whether the other side holds it, until the answer has been recorded.
    ledger.update(hash, { value, mayBeThere: true, isSent: false });
    return { kind, record: { hash, value, wasThere: record.mayBeThere ?? false } };
  });
  const byKind = groupBy(
    checked.filter((each) => each !== undefined),
    ({ kind }) => kind.size,
  );
  return [...byKind.values()].flatMap((group) => {
    const { change, size } = (group[0] as (typeof group)[number]).kind;
    return groupsOf(
      group.map(({ record }) => record),
      size,
    ).map((records) => ({ change, records }));
  });
}
