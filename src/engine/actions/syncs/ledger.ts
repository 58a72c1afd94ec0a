import { groupBy, NONE } from "../../../util/groups.ts";
import { pushReady, pushWaiting } from "../../storage/sync-queues.ts";
import {
  listRow,
  readHeldRecords,
  readRecords,
  type SyncRecord,
  writeRecord,
} from "../../storage/sync-records.ts";
import type { SyncTransaction } from "../../storage/sync-states.ts";

/** A record that changes again and again before it is sent replaces no more than this many. */
const MAX_REPLACED = 8;

export interface Holder {
  id: string;
  /** The id of its profile, which is another once it has merged. */
  of: string | undefined;
  hash: string | undefined;
}

/** What has to be done to make the other side right about a record. */
export function changeFor({ holders, isSent, mayBeThere }: SyncRecord): "add" | "remove" | undefined {
  if (holders > 0) return isSent ? undefined : "add";
  return mayBeThere ? "remove" : undefined;
}

/** One step's changes to a sync's records. It keeps the counts, the lists and the queues in line with them. */
export class Ledger {
  readonly transaction: SyncTransaction;
  readonly syncKey: string;
  /** The last holders of the records whose values this step has deleted. */
  readonly forgotten: string[] = [];
  readonly #records = new Map<string, SyncRecord | undefined>();
  readonly #ready: string[] = [];

  constructor(transaction: SyncTransaction, syncKey: string) {
    this.transaction = transaction;
    this.syncKey = syncKey;
  }

  async load(hashes: string[]): Promise<void> {
    const missing = [...new Set(hashes)].filter((hash) => !this.#records.has(hash));
    for (const [index, record] of (await readRecords(this.transaction, this.syncKey, missing)).entries())
      this.#records.set(missing[index] as string, record);
  }

  /** The record must have been loaded. */
  get(hash: string): SyncRecord | undefined {
    return this.#records.get(hash);
  }

  /** Changes some fields of a loaded record. One that has work to do and is in no queue joins the ready one. */
  update(hash: string, fields: Partial<SyncRecord>): void {
    const { transaction, syncKey } = this;
    const old = this.get(hash);
    const next: SyncRecord = { holders: 0, ...old, ...fields };
    const change = changeFor(next);
    if (change !== (old && changeFor(old)))
      Object.assign(next, {
        refusal: undefined,
        batch: undefined,
        serverErrors: undefined,
        due: old?.due === "now" && !("due" in fields) ? "now" : undefined,
      });
    if (!change) Object.assign(next, { due: undefined, replaces: undefined });
    else if (next.due === undefined) {
      next.due = "now";
      this.#ready.push(hash);
    } else if (next.due !== "now" && next.due !== old?.due) pushWaiting(transaction, syncKey, hash, next.due);

    const kept = next.holders > 0 || next.mayBeThere ? next : undefined;
    this.#count(old, -1);
    this.#count(kept, 1);
    if (!old?.refusal !== !kept?.refusal)
      transaction.set(listRow(syncKey, "refused", hash), kept?.refusal && "");
    if (!kept && next.value !== undefined && next.former) this.forgotten.push(next.former);
    this.#records.set(hash, kept);
    writeRecord(transaction, syncKey, hash, kept);
  }

  /** Notes which record each of these keys now gives, if any. */
  async setHolders(holders: Holder[]): Promise<void> {
    const { transaction, syncKey } = this;
    const held = await readHeldRecords(
      transaction,
      syncKey,
      holders.map(({ id }) => id),
    );
    const moves = holders
      .map(({ id, of, hash }, index) => ({ id, of, from: held[index], to: hash }))
      .filter(({ from, to }) => from !== to);
    const byProfile = groupBy(moves, ({ of }) => of);
    await this.load(moves.flatMap(({ from, to }) => [from ?? NONE, to ?? NONE].flat()));
    // Gains come first, so that a record which only changes hands is never without a holder.
    for (const { id, to } of moves) {
      transaction.set(listRow(syncKey, "holders", id), to);
      if (to !== undefined) this.#gain(to, id, byProfile.get(id)?.flatMap(({ from }) => from ?? []) ?? []);
    }
    for (const { id, from } of moves) if (from !== undefined) this.#lose(from, id);
  }

  /** Call it last. */
  finish(): void {
    const holdersOf = (hash: string): number => Math.min(this.get(hash)?.holders ?? 0, 1);
    // Removals go first, since additions may have to wait for them.
    pushReady(
      this.transaction,
      this.syncKey,
      this.#ready.splice(0).sort((a, b) => holdersOf(a) - holdersOf(b)),
    );
  }

  #gain(hash: string, id: string, replaced: string[]): void {
    const { holders = 0, witness, replaces = [] } = this.get(hash) ?? {};
    if (holders > 0) this.transaction.set(listRow(this.syncKey, "sharers", hash + id), "");
    const earlier = replaced.flatMap((each) => [each, ...(this.get(each)?.replaces ?? [])]);
    const all = [...new Set([...earlier, ...replaces])]
      .filter((each) => each !== hash)
      .slice(0, MAX_REPLACED);
    this.update(hash, {
      holders: holders + 1,
      witness: holders > 0 ? witness : id,
      replaces: all.length > 0 ? all : undefined,
    });
  }

  #lose(hash: string, id: string): void {
    const { holders = 1, witness } = this.get(hash) ?? {};
    if (witness !== id) this.transaction.set(listRow(this.syncKey, "sharers", hash + id), undefined);
    this.update(hash, { holders: holders - 1, witness: witness === id ? undefined : witness, former: id });
  }

  #count(record: SyncRecord | undefined, sign: number): void {
    const { counts } = this.transaction.state;
    if (record?.isSent) counts.sent += sign;
    if (record && changeFor(record)) counts.pending += sign;
    if (record?.refusal) counts.refused += sign;
  }
}
