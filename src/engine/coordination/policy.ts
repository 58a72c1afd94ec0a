import { MAX_SHARED_VALUE_BYTES } from "../../core/store.ts";

/** The limits and choices that differ between a single server and a cluster. */
export interface Policy {
  /** A batch of events that is larger than this is written in several commits. */
  maxCommitCharacters: number;
  maxValueBytes: number;
  /** Whether a row can become visible after one that has a later sequence id. */
  rowsCanLandLate: boolean;
  /** A profile read fetches up to this many rollup heads while it follows links, to save a round trip. */
  prefetchedHeads: number;
  /** How many event logs a query reads in one call to the store. */
  logsPerQueryRead: number;
  /** For how many profiles a step reads the new events in one call to the store. */
  profilesPerStepRead: number;
  /** Whether bulk work waits while a decision is made. Across a network a decision mostly waits too, so nothing is gained. */
  decisionsHavePriority: boolean;
  /** Whether ingest slows down for the membership job. In a cluster they need not share a thread, or even a server. */
  pacesIngest: boolean;
  /** Whether a request for a rollup goes through the work log, to reach the server that holds the anchor's shard. */
  postsRollupRequests: boolean;
  /** Whether the measures in use can change without a reload of this server. */
  othersCanAddMeasures: boolean;
  /** How often the work log is polled when there are webhooks to send. Undefined if the usual interval will do. */
  webhookPollMs: number | undefined;
  /** How often the feed is checked for other servers' changes while a stream waits. Undefined if there are no others. */
  feedPollMs: number | undefined;
  /** How many profiles a step may read for each lane of work while a webhook may be waiting for the next step. */
  readsPerHurriedStep: number;
  /** Those steps shrink until their work takes about this long. Undefined where round trips take most of the time. */
  hurriedStepMs: number | undefined;
  /** While work keeps coming, the membership job saves its cursor this often. */
  cursorSaveMs: number;
  /** A step waits this long for a profile to be read, and then goes on without it. */
  patienceMs: number;
  /** Whether work done under a wrong clock has to be put right. In a cluster, a server with a wrong clock does no work. */
  repairsClockSetbacks: boolean;
}

export const LOCAL_POLICY: Policy = {
  maxCommitCharacters: Number.MAX_VALUE,
  maxValueBytes: Number.POSITIVE_INFINITY,
  rowsCanLandLate: false,
  prefetchedHeads: 0,
  // The embedded store holds the thread for the whole of a call.
  logsPerQueryRead: 4,
  // Rows that wait for their turn have to be copied by the garbage collector.
  profilesPerStepRead: 64,
  decisionsHavePriority: true,
  pacesIngest: true,
  postsRollupRequests: false,
  othersCanAddMeasures: false,
  webhookPollMs: undefined,
  feedPollMs: undefined,
  // A commit costs only a sync, so short steps are cheap.
  readsPerHurriedStep: 96,
  hurriedStepMs: 20,
  // An entry that is dropped while it is still in memory is never checkpointed.
  cursorSaveMs: 100,
  patienceMs: 40,
  repairsClockSetbacks: true,
};

export const DISTRIBUTED_POLICY: Policy = {
  // This is about 1,000 ordinary events, which a shared store writes well within its settling time.
  maxCommitCharacters: 2 ** 20,
  maxValueBytes: MAX_SHARED_VALUE_BYTES,
  rowsCanLandLate: true,
  prefetchedHeads: 32,
  logsPerQueryRead: 32,
  profilesPerStepRead: 4096,
  decisionsHavePriority: false,
  pacesIngest: false,
  postsRollupRequests: true,
  othersCanAddMeasures: true,
  webhookPollMs: 50,
  feedPollMs: 100,
  readsPerHurriedStep: 128,
  hurriedStepMs: undefined,
  cursorSaveMs: 1000,
  patienceMs: 200,
  repairsClockSetbacks: false,
};
