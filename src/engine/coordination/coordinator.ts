import type { Config } from "../../core/config/config.ts";
import type { Usage } from "../../core/store.ts";
import type { JournalLayout, JournalState } from "../storage/journal-rows.ts";
import type { SequenceId } from "../storage/sequence-ids.ts";
import type { Commits } from "./commits.ts";
import type { Journal } from "./journal.ts";
import type { Policy } from "./policy.ts";
import type { LinkGuard } from "./supernode-guard.ts";

/**
 * All that depends on whether this server has the store to itself. `LocalCoordinator` is for a server that does,
 * and `DistributedCoordinator` for one that shares the store with others.
 */
export interface Coordinator {
  /** The background's work is divided into this many shards, by key. */
  readonly shardCount: number;
  /** A write is acknowledged only if it lands within half of this time after its sequence id. It is 0 for a single server. */
  readonly settlingMs: number;
  readonly policy: Policy;
  readonly commits: Commits;
  readonly linkGuard: LinkGuard;

  /** The shards that this server works on now. If another server works on one too, that is slower but still correct. */
  heldShards(): number[];
  /** Throws `StoreUnavailable` while this server must not answer. */
  checkReady(): void;

  /** A new journal. It has loaded nothing yet. */
  openJournal<State extends JournalState>(layout: JournalLayout<State>): Journal<State>;

  /** Every acknowledged row before this sequence id is already visible. Undefined if rows become visible in order. */
  settledBefore(): SequenceId | undefined;
  /** A reader that scans a log now, and later goes on from this sequence id, misses no row of another server. */
  resumePoint(): SequenceId;
  /** Whether a row is at least `minAgeMs` old, and all writes that were under way when it was written have landed. */
  hasSettled(row: { sequenceId: SequenceId; writtenAt: number }, minAgeMs: number): boolean;

  /** Resolves once every server that still answers requests has read the erasures and the editions recorded so far. */
  untilOthersHaveLooked(): Promise<void>;
  measuresOfOthers(): Promise<MeasuresInUse>;
  /** The keys of the actions, the syncs and the editions that the other servers have. */
  keysOfOthers(): Promise<string[]>;
  /** Whether no other server is running on the store. */
  isAlone(): Promise<boolean>;

  /** Tells the other servers that this one has a new configuration, or a new namespace. */
  restate(config: Config, namespace: string): void;
  /** What the coordinator adds to the server's status. */
  status(): Promise<CoordinationStatus>;
  leave(): Promise<void>;
}

export interface MeasuresInUse {
  /** The hashes of the measures that the other servers read. */
  hashes: string[];
  /** False during a rolling change of definitions. */
  workersAgree: boolean;
}

export interface CoordinationStatus {
  /** `servers` and `workers` include this server. */
  cluster?: Record<"servers" | "workers" | "shardsHeld", number>;
  store?: Usage;
}

/**
 * A server's clock may differ from the store's by this share of the settling time. Two servers' clocks then differ by
 * at most two fifths of it, and a write takes at most half, so every write that counts lands within it.
 */
export const CLOCK_SHARE = 1 / 5;

/** The most by which two servers' clocks can differ. */
export function maxSkewMs({ settlingMs }: Pick<Coordinator, "settlingMs">): number {
  return Math.ceil(2 * CLOCK_SHARE * settlingMs);
}

export function shardOf({ shardCount }: { shardCount: number }, key: string): number {
  return shardCount === 1 ? 0 : Number.parseInt(key.slice(-6), 16) % shardCount;
}

/** A key of this shard that no identifier has, since it is not a UUID of version 5. */
export function unusedKeyIn(shard: number): string {
  return `00000000-0000-0000-0000-${shard.toString(16).padStart(12, "0")}`;
}
