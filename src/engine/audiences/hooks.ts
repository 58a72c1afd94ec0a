import type { NameBits } from "../../core/name-bits.ts";
import type { NamedPerson } from "../identity/identity-resolver.ts";
import type { ProfileSnapshot } from "../profiles/profile-snapshot.ts";
import type { Cause } from "../storage/changes.ts";
import type { EventRowAddress } from "../storage/event-table.ts";
import type { ShardTransaction } from "../storage/shard-transaction.ts";

// What the membership code needs from the folders that come after it. The wiring hands in the implementations.

/** A person has really entered or left an audience, as opposed to only having been given another profile id. */
export interface Transition {
  type: "entered" | "exited";
  audience: string;
  cause: Cause;
  /** It is the same if the step is taken again after a crash, and differs for every other transition. */
  idempotencyKey: string;
}

/** Reacts to transitions and to events. `actions/trigger.ts` implements it. */
export interface Subscriber {
  /** The names of the events that it wants to be given. */
  readonly eventNames: NameBits;
  /** The names of the events that can cause a transition that it reacts to. */
  readonly transitionNames: NameBits;
  /** Whether something outside is waiting for its reactions, so that new work should be noticed quickly. */
  readonly isAwaited: boolean;
  reactsTo(audience: string): boolean;
  forShard(): ShardSubscriber;
  /** Ends the work that it has under way. Each shard then takes one more step, to record the results. */
  stop(): Promise<void>;
}

/** What a shard has for its subscriber at the start of a step. */
export interface SubscriberWork {
  /** The details of the work log's requests that are marked `RETRY`. */
  retries: string[];
  /** The ids on the subscriber's timers that have fired. */
  timers: string[];
  eventRows: EventRowAddress[];
}

/** A subscriber's part in one shard. Whatever it writes to a transaction is committed with the shard's own rows. */
export interface ShardSubscriber {
  /** Whether it needs another step even if the shard has nothing to do. */
  readonly hasWork: boolean;
  /** Handles all the retries and timers, and as many event rows as fit in the step. Resolves to that number of rows. */
  beginStep(transaction: ShardTransaction, work: SubscriberWork): Promise<number>;
  onTransition(
    transaction: ShardTransaction,
    transition: Transition,
    snapshot: ProfileSnapshot,
  ): Promise<void>;
  onErasure(transaction: ShardTransaction, key: string): Promise<void>;
  /** The shard has gone to another server. */
  abandon(): void;
}

/** Deletes events that are past their retention. `removal/expiry.ts` implements it. */
export interface Expiry {
  /** Deletes a profile's events from before `keptFrom`. `importedAt` is when its latest imported event arrived. */
  dropEvents(person: NamedPerson, keptFrom: number, importedAt: number): Promise<void>;
  /**
   * Removes a profile that has no event left. `onUnlinked` is told the keys that are about to lose a link to it.
   * Resolves to false if there was nothing to remove.
   */
  removeProfile(
    person: NamedPerson,
    keptFrom: number,
    onUnlinked: (keys: string[]) => Promise<void>,
  ): Promise<boolean>;
}
