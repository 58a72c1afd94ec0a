import type { NameSet } from "../../core/name-set.ts";
import type { Patience } from "../../util/patience.ts";
import type { NamedPerson } from "../identity/identity-resolver.ts";
import type { ProfileSnapshot } from "../profiles/profile-snapshot.ts";
import type { Entry } from "../storage/event-log.ts";
import type { EventRowAddress } from "../storage/event-table.ts";
import type { SequenceId } from "../storage/sequence-ids.ts";
import type { ShardTransaction } from "../storage/shard-transaction.ts";
import type { FireItem, RetryItem } from "../storage/work-item.ts";

// What the membership code needs from the folders that come after it. The wiring hands in the implementations.

/** A person has really entered or left an audience, as opposed to only having been given another profile id. */
export interface Transition {
  type: "entered" | "exited";
  audience: string;
  /** It follows from history or from an edit, and not from a live event or the passing of time. */
  isBackfill: boolean;
  /** It is the same if the step is taken again after a crash, and differs for every other transition. */
  idempotencyKey: string;
}

/** A live event that an update is the first to count. */
export interface LiveEvent {
  anchorKey: string;
  entry: Entry;
}

/** Reacts to transitions and to events. `actions/trigger.ts` implements it. */
export interface Subscriber {
  /** The names of the events that it wants to be given. */
  readonly eventNames: NameSet;
  /** The names of the events that it wants to be shown with the transitions of the update that counts them. */
  readonly rivalNames: NameSet;
  /** Whether something outside is waiting for its reactions, so that steps should be short and prompt. */
  readonly isAwaited: boolean;
  reactsTo(type: Transition["type"], audience: string): boolean;
  /** `wake` asks for another step. */
  forShard(patience: Patience, wake: () => void): ShardSubscriber;
  /** Ends the work that it has under way. Each shard then records the results. */
  stop(): Promise<void>;
}

export interface LoggedRow extends EventRowAddress {
  /** The work log's cursor must not pass this point until the row has been handled. */
  position: SequenceId;
}

/** A subscriber's part in one shard. Whatever it writes to a transaction is committed with the shard's own rows. */
export interface ShardSubscriber {
  /** The events that it has taken and not yet handled. */
  readonly waiting: { readonly size: number; readonly position: SequenceId | undefined };
  /** How soon it needs another step, even if the shard has nothing to do. */
  readonly dueInMs: number;
  /** Records what has become of its earlier reactions. */
  recordResults(transaction: ShardTransaction): Promise<void>;
  take(rows: LoggedRow[]): Promise<void>;
  /** Handles the operator's retries and firings, the ids on its timers that have fired, and about `reads` profiles' events for each action. */
  step(
    transaction: ShardTransaction,
    work: { retries: RetryItem[]; fires: FireItem[]; timers: string[]; reads: number },
  ): Promise<void>;
  /** It is given all the transitions of one update. */
  onTransitions(
    transaction: ShardTransaction,
    transitions: Transition[],
    snapshot: ProfileSnapshot,
    rivalEvents: LiveEvent[],
  ): Promise<void>;
  /** Runs last, just before the step is committed. */
  endStep(transaction: ShardTransaction): Promise<void>;
  onErasure(transaction: ShardTransaction, key: string): Promise<void>;
  /** The shard has gone to another server. */
  abandon(): void;
}

/**
 * Deletes a profile's events that are past their retention, unless that was already done up to `purgedBefore`. A
 * profile with no snapshot is removed. `removal/expiry.ts` implements it.
 */
export type Expiry = (
  person: NamedPerson,
  snapshot: ProfileSnapshot | undefined,
  now: number,
  purgedBefore: number | undefined,
) => Promise<Expired>;

export interface Expired {
  purgedBefore: number | undefined;
  /** Set if some events were kept because the clock may be wrong. */
  retryAt: number | undefined;
}
