import { type Range, type Store, scanAll } from "../../core/store.ts";
import type { JournalLayout, JournalState } from "./journal-rows.ts";

// The `meta` rows that say how far each shard has got: its state and, on a shared store, its latest step.

const STATES: Range = { table: "meta", partition: "ledgers" };

/** How far a queue of timers has fired. */
export interface TimerCursor {
  /** The row key of the last timer that has fired. */
  timersAfter: string;
  /** The time of the earliest timer that has not fired. */
  nextTimer?: number | undefined;
}

/** The progress and the totals of one shard's memberships, timers, feed and deliveries. */
export interface ShardState extends TimerCursor, JournalState {
  feedPages: number;
  /** For each audience, the latest page of the feed that has a change of it. */
  latestPages?: [audience: string, page: number][];
  sizes: [audience: string, members: number][];
  deliveries: Record<"pending" | "failed", number>;
  /** Deliveries have a queue of timers of their own, so that a burst in one queue does not delay the other. */
  deliveryTimers: TimerCursor;
  /** For each sync's key, how much the shard has written to its log of profiles whose record has changed. */
  recordLogs: Record<string, { pages: number; ids: number }>;
  /** The generation of definitions under which all of the shard's profiles have been recomputed. */
  sweptFor?: string | undefined;
}

export const EMPTY_SHARD_STATE: ShardState = {
  version: 0,
  writer: "",
  feedPages: 0,
  sizes: [],
  deliveries: { pending: 0, failed: 0 },
  recordLogs: {},
  timersAfter: "",
  deliveryTimers: { timersAfter: "" },
};

/** The state of every shard, as of its last step whose rows have all been written. */
export async function readShardStates(store: Store, shardCount: number): Promise<ShardState[]> {
  const rows = new Map(
    (await scanAll(store, STATES)).map(({ key, value }) => [Number(key), stateOf(JSON.parse(value))]),
  );
  return Array.from({ length: shardCount }, (_, shard) => rows.get(shard) ?? EMPTY_SHARD_STATE);
}

/** The same, for only some shards. */
export async function readStatesOf(store: Store, shards: number[]): Promise<ShardState[]> {
  const values = await store.get(shards.map((shard) => ({ ...STATES, key: String(shard) })));
  return values.map((value) => (value === undefined ? EMPTY_SHARD_STATE : stateOf(JSON.parse(value))));
}

export function journalOfShard(shard: number): JournalLayout<ShardState> {
  return {
    stateRow: { ...STATES, key: String(shard) },
    headRow: { table: "meta", partition: `journal ${shard}`, key: "head" },
    empty: EMPTY_SHARD_STATE,
  };
}

/** A state of store format 3 has only one queue of timers. */
function stateOf(stored: Partial<ShardState>): ShardState {
  return { ...EMPTY_SHARD_STATE, ...stored };
}
