import type { Sync } from "../../../core/sync.ts";
import type { SyncRecord } from "../../storage/sync-records.ts";
import type { Failure } from "../sender.ts";
import type { Batch, Round } from "./batches.ts";
import type { Ledger } from "./ledger.ts";

// What a sync makes of the other side's answers. An outage makes the whole sync wait, and a refusal only its record.

const [SECOND, MINUTE, HOUR] = [1000, 60_000, 3_600_000];
const OUTAGE_WAITS_MS = [SECOND, 2 * SECOND, 5 * SECOND, 10 * SECOND, 30 * SECOND, MINUTE, 5 * MINUTE];
const REFUSAL_WAITS_MS = [MINUTE, 10 * MINUTE, HOUR, 6 * HOUR, 24 * HOUR];
const MAX_RETRY_AFTER_MS = HOUR;
/** These say nothing about the records: the key is wrong, or the other side is busy. */
const OUTAGE_STATUSES = [401, 403, 407, 408, 425, 429];
/** Some services answer 400 to a wrong key. So this many refusals with no success between count as an outage too. */
const SUSPICIOUS_REFUSALS = 32;
/** Some services answer 500 to a bad record. After this many such answers to one record, it counts as refused. */
const MAX_SERVER_ERRORS = 3;

/** Records the answers. An undefined failure is a success. */
export async function endRound(
  ledger: Ledger,
  sync: Sync,
  { batches, queued }: Round,
  failures: (Failure | undefined)[],
): Promise<void> {
  const { state, now } = ledger.transaction;
  state.sending = undefined;
  await ledger.load(queued.map(({ hash }) => hash));
  const outages: Failure[] = [];
  for (const [index, batch] of batches.entries()) {
    const failure = failures[index];
    if (!failure || isGone(sync, batch, failure)) noteSuccess(ledger, batch);
    else if (noteFailure(ledger, batch, failure) === "outage") outages.push(failure);
  }
  for (const { hash, page, offset } of queued) {
    if (ledger.get(hash)?.due === "now") break;
    Object.assign(state.ready, { page, offset });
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

export function refused({ refusal }: SyncRecord, error: string, now: number): Partial<SyncRecord> {
  const count = refusal?.count ?? 0;
  return { refusal: { error, count: count + 1 }, batch: 1, due: now + waitAfter(REFUSAL_WAITS_MS, count) };
}

/** Whether the answer says that the record to be removed is not there. */
function isGone(sync: Sync, { change, records }: Batch, { status = 0 }: Failure): boolean {
  return (
    change === "remove" && sync.remove.hasVariableUrl && records.length === 1 && [404, 410].includes(status)
  );
}

function noteSuccess(ledger: Ledger, { change, records }: Batch): void {
  const { state } = ledger.transaction;
  if (state.refusedInARow >= SUSPICIOUS_REFUSALS) state.passes.push("retry");
  state.refusedInARow = 0;
  for (const { hash } of records)
    ledger.update(hash, { isSent: change === "add", mayBeThere: change === "add" });
}

function noteFailure(ledger: Ledger, { records }: Batch, failure: Failure): "outage" | "refusal" {
  const { state, now } = ledger.transaction;
  const { status = 0, isFinal, error } = failure;
  state.lastFailure = { error, at: now };
  const isRefusal = isFinal || (status >= 400 && status < 500 && !OUTAGE_STATUSES.includes(status));
  if (!isRefusal && status !== 500) return "outage";

  // After a 500, the other side may have taken the records all the same.
  if (isRefusal) for (const { hash, wasThere } of records) ledger.update(hash, { mayBeThere: wasThere });
  if (records.length > 1) {
    // The batch is halved again and again, until the record at fault is alone.
    for (const { hash } of records) ledger.update(hash, { batch: Math.ceil(records.length / 2) });
    return isRefusal && state.refusedInARow < SUSPICIOUS_REFUSALS ? "refusal" : "outage";
  }
  const { hash } = records[0] as Batch["records"][number];
  const record = ledger.get(hash) as SyncRecord;
  const serverErrors = (record.serverErrors ?? 0) + Number(!isRefusal);
  ledger.update(hash, { serverErrors });
  if (!isRefusal && serverErrors < MAX_SERVER_ERRORS) return "outage";
  ledger.update(hash, refused(record, error, now));
  return !record.refusal && ++state.refusedInARow >= SUSPICIOUS_REFUSALS ? "outage" : "refusal";
}

function waitAfter(waitsMs: number[], failures: number): number {
  return waitsMs[Math.min(failures, waitsMs.length - 1)] as number;
}
