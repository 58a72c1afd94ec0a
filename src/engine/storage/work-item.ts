import { isEntityId } from "../../core/entities/ids.ts";
import type { EncodedEvent, Origin } from "./event-encoder.ts";
import type { EventRowAddress } from "./event-table.ts";
import type { SequenceId } from "./sequence-ids.ts";

/** Something that has happened to a key. It goes to the key's shard. */
export type WorkItem =
  | EventsItem
  | LinkItem
  | RecomputeItem
  /** A new key of another shard takes itself to be in this key's profile, though it has not read its links. */
  | { type: "claim"; key: string; from: string }
  /** A write to the key is under way, and its writer may not live to report it. */
  | { type: "followUp"; key: string }
  /** The key's rows have been purged. */
  | { type: "erased"; key: string; isProfileId: boolean }
  /** A backup has been restored. The key only chooses the shard. */
  | { type: "restored"; key: string }
  | { type: "rollup"; key: string; reason: RollupReason }
  | RetryItem
  | FireItem
  | FollowersItem;

/**
 * What a read has met: a tail that is `long`, one of many tails that are long only `together`, or a rollup that is
 * `broken` and must be discarded first.
 */
export type RollupReason = "long" | "together" | "broken";

/** The key has been linked to another. Each end of a link gets one. */
export interface LinkItem {
  type: "link";
  key: string;
  other: string;
  /** Whether this end is of a stronger kind than the other. */
  isStronger: boolean;
}

/** The key's links may have changed in some other way. */
export interface RecomputeItem {
  type: "recompute";
  key: string;
  /** A key that takes itself to be in this key's profile. */
  from?: string;
  /** That key's rows whose commit was cut off. */
  doubtful?: EventRowAddress[] | undefined;
  /** It comes because of an entity that the profile follows. */
  isFollower?: true;
}

/** The audiences of the entity with this id have changed. Its followers up to `after` have been told. */
export interface FollowersItem {
  type: "followers";
  key: string;
  after?: string | undefined;
}

/** A row of events has been added to the key's log. */
export interface EventsItem {
  type: "events";
  key: string;
  /** The row's sequence id, unless that is the same as the entry's. */
  row?: SequenceId | undefined;
  origin: Origin;
  weight: number;
  /**
   * The events' names. A name could hold personal data, so any that is not in the writer's vocabulary is given as
   * empty text.
   */
  names: string[];
}

/** A delivery that the key owns is to be tried now. One that no shard has made has to be adopted first. */
export interface RetryItem {
  type: "retry";
  key: string;
  delivery: string;
  isRestored?: boolean;
}

/** An operator fires an action for the key's profile, if that is still in the audience. */
export interface FireItem {
  type: "fire";
  key: string;
  action: string;
  audience: string;
  run: string;
}

export function recomputeItem(key: string): WorkItem {
  return { type: "recompute", key };
}

/** What one commit, or one batch of requests, has left for one shard to do. */
export interface WorkEntry {
  sequenceId: SequenceId;
  items: WorkItem[];
  /** The hash of the writer's vocabulary. A reader with another one cannot rely on `names` or `isStronger`. */
  vocabulary?: string | undefined;
  /**
   * Set while the entry is only an announcement, which means that its commit may have been cut off half-way.
   * It lists the events that make new links. They are written again if the announcement is never replaced.
   */
  linking?: EncodedEvent[] | undefined;
}

/** The rows of events that an entry's commit added, except those that a restore or a migration copied. */
export function rowsAddedBy({ items, sequenceId }: WorkEntry): (EventRowAddress & { weight: number })[] {
  return items.flatMap((item) =>
    item.type === "events" && item.origin !== "copy" && !isEntityId(item.key)
      ? [{ anchorKey: item.key, sequenceId: item.row ?? sequenceId, weight: item.weight }]
      : [],
  );
}
