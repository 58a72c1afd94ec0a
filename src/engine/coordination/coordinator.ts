import type { SequenceId } from "../storage/sequence-ids.ts";

/** The servers on one store, as one of them sees them. */
export interface Coordinator {
  /** Work is divided into this many shards, by anchor. */
  readonly shardCount: number;
  /** A write that is acknowledged has landed within half of this time from its stamp. Alone, it is 0. */
  readonly settlingMs: number;
  /** The shards that this server works on now. Only speed depends on no other server doing so too. */
  heldShards(): number[];
  /** No acknowledged row can still appear before this stamp. Undefined if rows appear in order. */
  settledBefore(): SequenceId | undefined;
  /** Throws `StoreUnavailable` while this server must not answer. */
  checkReady(): void;
  /** Resolves once every server that still serves has looked for new erasures. */
  untilErasuresAreKnown(): Promise<void>;
  /** The hashes of the measures that the other servers read. */
  measuresOfOthers(): Promise<MeasuresInUse>;
  /** The keys of the actions that the other servers have. */
  actionsOfOthers(): Promise<string[]>;
}

export interface MeasuresInUse {
  hashes: string[];
  /** False during a rolling change. */
  workersAgree: boolean;
}

export const ALONE: Coordinator = {
  shardCount: 1,
  settlingMs: 0,
  heldShards: () => [0],
  settledBefore: () => undefined,
  checkReady() {},
  async untilErasuresAreKnown() {},
  measuresOfOthers: async () => ({ hashes: [], workersAgree: true }),
  actionsOfOthers: async () => [],
};

export function shardOf({ shardCount }: Coordinator, key: string): number {
  return shardCount === 1 ? 0 : Number.parseInt(key.slice(-6), 16) % shardCount;
}
