import type { Sync } from "../../../core/sync.ts";
import { recordHashIn } from "../../../core/sync.ts";
import { joined } from "../../../util/groups.ts";
import { listMembers } from "../../storage/members.ts";
import { readPublished } from "../../storage/published.ts";
import type { ShardState } from "../../storage/shard-states.ts";
import { readRecordLog, takeWaiting } from "../../storage/sync-queues.ts";
import {
  listRow,
  readHeldRecords,
  readListKeys,
  readRecords,
  type SyncList,
} from "../../storage/sync-records.ts";
import type { Pass, SyncState } from "../../storage/sync-states.ts";
import type { Holder, Ledger } from "./ledger.ts";

// The half of a sync that finds out what has to be sent. It reads no profile, only what the shards have published.

const IDS_PER_STEP = 400;
const PAGES_PER_READ = 4;

/** How many changes the shards have logged that the sync has yet to take in. */
export function unreadIds(syncKey: string, state: SyncState, shards: ShardState[]): number {
  const logged = shards.reduce((total, { recordLogs }) => total + (recordLogs[syncKey]?.ids ?? 0), 0);
  return Math.max(logged - state.loggedIds, 0);
}

/** Takes the next ids from the shards' logs. */
export async function takeLogged({ transaction, syncKey }: Ledger, shards: ShardState[]): Promise<string[]> {
  const { store, state } = transaction;
  const ids: string[] = [];
  // It begins at another shard each time, so that a busy one cannot keep the others waiting.
  for (let turn = 0; turn < shards.length; turn++) {
    const shard = (state.version + turn) % shards.length;
    const written = shards[shard]?.recordLogs[syncKey]?.pages ?? 0;
    for (let first = state.logPages[shard] ?? 0; first < written && ids.length < IDS_PER_STEP; ) {
      const end = Math.min(first + PAGES_PER_READ, written);
      ids.push(...joined(await readRecordLog(store, syncKey, shard, first, end)));
      state.logPages[shard] = first = end;
    }
  }
  state.loggedIds += ids.length;
  return ids;
}

/** Makes the ledger agree with these profiles' published rows. */
export async function takeIn(ledger: Ledger, profileIds: string[]): Promise<void> {
  const ids = new Set(profileIds);
  const holders = await holdersOf(ledger, [...ids]);
  // A profile's record replaces those of the ids that have merged into it, which another shard may report later.
  const others = holders.flatMap(({ hash, others }) => (hash ? others : [])).filter((key) => !ids.has(key));
  const held = await readHeldRecords(ledger.transaction, ledger.syncKey, others);
  const merged = new Set(others.filter((_, index) => held[index] !== undefined));
  await ledger.setHolders([...holders, ...(await holdersOf(ledger, [...merged]))]);
}

async function holdersOf(
  { transaction, syncKey }: Ledger,
  ids: string[],
): Promise<(Holder & { others: string[] })[]> {
  return (await readPublished(transaction.store, ids)).map((row, index) => ({
    id: ids[index] as string,
    of: row?.of,
    hash: recordHashIn(row?.profile?.records ?? [], syncKey),
    others: row?.profile?.others ?? [],
  }));
}

/** Moves the records whose wait is over to the ready queue. */
export async function wakeWaiting(ledger: Ledger): Promise<void> {
  const woken = await takeWaiting(ledger.transaction, ledger.syncKey, IDS_PER_STEP);
  await ledger.load(woken.map(({ hash }) => hash));
  for (const { hash, due } of woken)
    if (ledger.get(hash)?.due === due) ledger.update(hash, { due: undefined });
}

/** Takes the first of the passes that are due one page further. */
export async function advancePass(ledger: Ledger, sync: Sync | undefined): Promise<void> {
  const { state } = ledger.transaction;
  const keys = await passOver(ledger, state.passes[0] as Pass, sync);
  state.passedThrough = keys[IDS_PER_STEP - 1];
  if (state.passedThrough === undefined) state.passes.shift();
}

async function passOver(ledger: Ledger, pass: Pass, sync: Sync | undefined): Promise<string[]> {
  const { transaction, syncKey } = ledger;
  const { store, state } = transaction;
  if (pass === "members") {
    const page =
      sync && (await listMembers(store, sync.audience, { limit: IDS_PER_STEP, cursor: state.passedThrough }));
    const ids = page?.items.map(({ id }) => id) ?? [];
    await takeIn(ledger, ids);
    return ids;
  }
  const list =
    { resend: "records", retry: "refused", adopt: "restored" }[pass as string] ?? pass.replace("delete ", "");
  const keys = await readListKeys(store, syncKey, list as SyncList, state.passedThrough, IDS_PER_STEP);
  if (pass === "adopt" || pass.startsWith("delete")) {
    const restored = pass === "adopt" ? await readRecords(store, syncKey, keys, "restored") : [];
    await ledger.load(keys.slice(0, restored.length));
    for (const [index, record] of restored.entries())
      ledger.update(keys[index] as string, {
        ...record,
        ...ledger.get(keys[index] as string),
        mayBeThere: true,
        value: record?.value,
      });
    for (const key of keys) transaction.set(listRow(syncKey, list as SyncList, key), undefined);
    return keys;
  }
  await ledger.load(keys);
  for (const hash of keys) {
    const due = ledger.get(hash)?.due === "now" ? "now" : undefined;
    ledger.update(hash, pass === "resend" ? { isSent: false, due } : { due });
  }
  return keys;
}
