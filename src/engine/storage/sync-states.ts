import { type Range, type Store, scanAll } from "../../core/store.ts";
import type { JournalLayout, JournalState } from "./journal-rows.ts";
import type { SequenceId } from "./sequence-ids.ts";
import type { TimerCursor } from "./shard-states.ts";
import type { SyncList } from "./sync-records.ts";
import type { Transaction } from "./transaction.ts";

// The `meta` rows that say how far each sync has got, and that ask a sync to try all its records again.

const STATES: Range = { table: "meta", partition: "syncs" };
const REQUESTS: Range = { table: "meta", partition: "sync requests" };

/** A pass over one list, which does the same to each of its rows. */
export type Pass =
  /** Looks at each member of the audience. */
  | "members"
  /** Has each record added again. */
  | "resend"
  /** Has each refused record tried now. */
  | "retry"
  /** Takes in the records that a backup has brought. */
  | "adopt"
  /** Deletes the rows of a sync that no server has any more. */
  | `delete ${SyncList}`;

export interface SyncState extends JournalState {
  /** Undefined before the sync's first step, and once it has been removed from the configuration. */
  destination?: string | undefined;
  /** For each shard, how many pages of its log have been taken in, and how many ids all those pages held. */
  logPages: Record<string, number>;
  loggedIds: number;
  ready: { pages: number; page: number; offset: number };
  waiting: TimerCursor;
  /** The passes that are due, and how far the first has got. */
  passes: Pass[];
  passedThrough?: string | undefined;
  /** The latest request that has been seen to. */
  request?: SequenceId | undefined;
  /** How many records the other side has confirmed, how many have to be added or removed, and how many of those it refused. */
  counts: Record<"sent" | "pending" | "refused", number>;
  /** How many requests have been refused since one last succeeded, besides those for records that were refused before. */
  refusedInARow: number;
  /** Set while a server may have requests under way. No other sends until they have ended, or they could overtake them. */
  sending?: { round: SequenceId; until: number } | undefined;
  /** Set while no request succeeds. */
  outage?: { failures: number; until: number } | undefined;
  lastFailure?: { error: string; at: number } | undefined;
}

export type SyncTransaction = Transaction<SyncState>;

export const EMPTY_SYNC_STATE: SyncState = {
  // A restore writes its rows with version 1, and every step must come after that.
  version: 1,
  writer: "",
  logPages: {},
  loggedIds: 0,
  refusedInARow: 0,
  ready: { pages: 0, page: 0, offset: 0 },
  waiting: { timersAfter: "" },
  passes: [],
  counts: { sent: 0, pending: 0, refused: 0 },
};

export function journalOfSync(syncKey: string): JournalLayout<SyncState> {
  return {
    stateRow: { ...STATES, key: syncKey },
    headRow: { table: "meta", partition: `journal sync ${syncKey}`, key: "head" },
    empty: EMPTY_SYNC_STATE,
  };
}

/** By each sync's key. */
export async function readSyncStates(store: Store): Promise<Map<string, SyncState>> {
  return new Map((await scanAll(store, STATES)).map(({ key, value }) => [key, JSON.parse(value)]));
}

export async function readSyncRequests(store: Store): Promise<Map<string, SequenceId>> {
  return new Map((await scanAll(store, REQUESTS)).map(({ key, value }) => [key, value]));
}

export function writeSyncRequest(store: Store, syncKey: string, request: SequenceId): Promise<void> {
  return store.write([{ ...REQUESTS, key: syncKey, value: request }]);
}
