import type { Json } from "../../../core/json.ts";
import { hashOfRecord, type Sync } from "../../../core/sync.ts";
import { groupBy, groupsOf, mapAtMost } from "../../../util/groups.ts";
import type { Profiles } from "../../profiles/profiles.ts";
import { peekReady } from "../../storage/sync-queues.ts";
import { readSharer, type SyncRecord } from "../../storage/sync-records.ts";
import type { SyncState } from "../../storage/sync-states.ts";
import type { Failure } from "../sender.ts";
import { changeFor, type Ledger } from "./ledger.ts";

// The half of a sync that sends. A round takes records from the ready queue, checks each against the profile as it is
// now, and groups them into requests. The queue's cursor moves only when the answers are recorded.

const [SECOND, MINUTE, HOUR] = [1000, 60_000, 3_600_000];
const OUTAGE_WAITS_MS = [SECOND, 2 * SECOND, 5 * SECOND, 10 * SECOND, 30 * SECOND, MINUTE, 5 * MINUTE];
const REFUSAL_WAITS_MS = [MINUTE, 10 * MINUTE, HOUR, 6 * HOUR, 24 * HOUR];
const MAX_RETRY_AFTER_MS = HOUR;
/** How long a record waits for the background to catch up with a profile, or for another record's removal. */
const POSTPONED_MS = SECOND;
const PARALLEL_REQUESTS = 16;
/** A refusal of consent counts until its record is checked, so a round is kept short. One batch may be larger. */
const RECORDS_PER_ROUND = 256;
/** A round's rows must fit in one step. */
const MAX_ROUND_CHARACTERS = 2 * 2 ** 20;
const CHARACTERS_PER_RECORD = 400;
const MAX_RECORD_CHARACTERS = 64 * 1024;
const PARALLEL_READS = 16;
/** These say nothing about the records: the key is wrong, or the other side is busy. */
const OUTAGE_STATUSES = [401, 403, 407, 408, 425, 429];
/** Some services answer 400 to a wrong key. So this many refusals with no success between count as an outage too. */
const SUSPICIOUS_REFUSALS = 32;

export type Change = "add" | "remove";

export interface Batch {
  change: Change;
  records: { hash: string; value: Json; wasThere: boolean }[];
}

export interface Round {
  batches: Batch[];
  /** Where the ready queue goes on after this round. */
  cursor: Pick<SyncState["ready"], "page" | "offset">;
}

/** `takeTurn` says whether the rate allows one more request. Undefined if it allows none. */
export async function beginRound(
  ledger: Ledger,
  sync: Sync,
  profiles: Profiles,
  takeTurn: (change: Change) => boolean,
): Promise<Round | undefined> {
  const { store, state, now } = ledger.transaction;
  // After a failure, one request finds out whether the other side is back.
  const requests = state.outage ? 1 : Math.min(Math.ceil(RECORDS_PER_ROUND / sync.batch), PARALLEL_REQUESTS);
  const queued = (await peekReady(store, sync.key, state.ready, requests * sync.batch)).slice(
    0,
    Math.max(requests * sync.batch, RECORDS_PER_ROUND),
  );
  await ledger.load(queued.map(({ hash }) => hash));
  await ledger.load(queued.flatMap(({ hash }) => ledger.get(hash)?.replaces ?? []));

  const groups = new Map<string, string[]>();
  const taken = new Set<string>();
  let cursor: Round["cursor"] | undefined;
  let begun = 0;
  for (const { hash, page, offset } of queued) {
    const record = ledger.get(hash);
    if (record?.due === "now" && !taken.has(hash)) {
      const waitsUntil = blockedUntil(ledger, record, now);
      // It is better to end the round than to postpone a record whose removal is in this very round.
      if (waitsUntil && record.replaces?.some((each) => taken.has(each))) break;
      if (waitsUntil) ledger.update(hash, { due: waitsUntil });
      else {
        const kind = kindOf(record, sync);
        const group = groups.get(kind.name) ?? [];
        if (group.length % kind.size === 0 && (begun++ === requests || !takeTurn(kind.change))) break;
        groups.set(kind.name, group);
        group.push(hash);
        taken.add(hash);
      }
    }
    cursor = { page, offset };
  }
  return cursor && { batches: await check(ledger, sync, profiles, [...taken]), cursor };
}

/** Records the answers. An undefined failure is a success. */
export async function endRound(
  ledger: Ledger,
  sync: Sync,
  { batches, cursor }: Round,
  failures: (Failure | undefined)[],
): Promise<void> {
  const { state, now } = ledger.transaction;
  Object.assign(state.ready, cursor);
  state.sending = undefined;
  await ledger.load(batches.flatMap(({ records }) => records.map(({ hash }) => hash)));
  const outages: Failure[] = [];
  for (const [index, { change, records }] of batches.entries()) {
    const answer = failures[index];
    const isGone =
      change === "remove" &&
      sync.remove.hasVariableUrl &&
      records.length === 1 &&
      [404, 410].includes(answer?.status ?? 0);
    const failure = isGone ? undefined : answer;
    if (failure) state.lastFailure = { error: failure.error, at: now };
    if (!failure && state.refusedInARow >= SUSPICIOUS_REFUSALS) state.passes.push("retry");
    if (!failure) state.refusedInARow = 0;
    const isNews = failure && isRefusal(failure) && records.some(({ hash }) => !ledger.get(hash)?.refusal);
    if (failure && (!isRefusal(failure) || (isNews && ++state.refusedInARow >= SUSPICIOUS_REFUSALS)))
      outages.push(failure);
    for (const { hash, wasThere } of records) {
      if (!failure) ledger.update(hash, { isSent: change === "add", mayBeThere: change === "add" });
      else
        ledger.update(
          hash,
          afterFailure(ledger.get(hash) as SyncRecord, failure, { size: records.length, wasThere, now }),
        );
    }
  }
  const earlier = outages.length < batches.length ? 0 : (state.outage?.failures ?? 0);
  const askedMs = Math.min(
    Math.max(0, ...outages.map(({ retryAfterMs = 0 }) => retryAfterMs)),
    MAX_RETRY_AFTER_MS,
  );
  const waitMs = Math.max(waitAfter(OUTAGE_WAITS_MS, earlier), askedMs);
  if (batches.length > 0)
    state.outage = outages.length > 0 ? { failures: earlier + 1, until: now + waitMs } : undefined;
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
  return now + (leaving.some(({ refusal }) => refusal) ? MINUTE : POSTPONED_MS);
}

/** Records go in one request only if they are of one kind. */
function kindOf(record: SyncRecord, sync: Sync): { name: string; change: Change; size: number } {
  const [change, size] = [changeFor(record) as Change, Math.min(record.batch ?? sync.batch, sync.batch)];
  return { name: `${change} ${size}`, change, size };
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
    const snapshot = id === undefined ? undefined : await profiles.snapshotOf(id);
    const given = snapshot?.audiences.includes(sync.audience) ? sync.recordOf(snapshot.subject).value : null;
    if (isAdded !== (given !== null && hashOfRecord(given) === hash))
      return void ledger.update(hash, { due: now + POSTPONED_MS });

    const value = isAdded ? given : (record.value as Json);
    const size = JSON.stringify(value).length;
    if (size > MAX_RECORD_CHARACTERS)
      return void ledger.update(hash, refused(record, "The record is over 64 KB.", now));
    characters += size + CHARACTERS_PER_RECORD;
    if (characters > MAX_ROUND_CHARACTERS) return void ledger.update(hash, { due: undefined });
    // From here on nobody knows whether the other side holds it, until the answer has been recorded.
    ledger.update(hash, { value, mayBeThere: true, isSent: false });
    return { kind, record: { hash, value, wasThere: record.mayBeThere ?? false } };
  });
  const byKind = groupBy(
    checked.filter((each) => each !== undefined),
    ({ kind }) => kind.name,
  );
  return [...byKind.values()].flatMap((group) => {
    const { change, size } = (group[0] as (typeof group)[number]).kind;
    return groupsOf(
      group.map(({ record }) => record),
      size,
    ).map((records) => ({ change, records }));
  });
}

function isRefusal({ status = 0, isFinal }: Failure): boolean {
  return isFinal || (status >= 400 && status < 500 && !OUTAGE_STATUSES.includes(status));
}

/** A batch that fails is halved, until the record at fault is alone. A 500 too can be one record's doing. */
function afterFailure(
  record: SyncRecord,
  failure: Failure,
  { size, wasThere, now }: { size: number; wasThere: boolean; now: number },
): Partial<SyncRecord> {
  const halved = { due: undefined, batch: Math.ceil(size / 2) };
  if (!isRefusal(failure)) return failure.status === 500 && size > 1 ? halved : { due: undefined };
  return { ...(size > 1 ? halved : refused(record, failure.error, now)), mayBeThere: wasThere };
}

function refused({ refusal }: SyncRecord, error: string, now: number): Partial<SyncRecord> {
  const count = refusal?.count ?? 0;
  return { refusal: { error, count: count + 1 }, batch: 1, due: now + waitAfter(REFUSAL_WAITS_MS, count) };
}

function waitAfter(waitsMs: number[], failures: number): number {
  return waitsMs[Math.min(failures, waitsMs.length - 1)] as number;
}
