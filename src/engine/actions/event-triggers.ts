import { FairQueue, type Queued } from "../../util/fair-queue.ts";
import { groupsOf, mapAtMost } from "../../util/groups.ts";
import type { Patience } from "../../util/patience.ts";
import { shouldYield, yieldToOthers } from "../../util/scheduler.ts";
import type { LoggedRow } from "../audiences/hooks.ts";
import type { ProfileSnapshot } from "../profiles/profile-snapshot.ts";
import type { Entry } from "../storage/event-log.ts";
import type { EventTable } from "../storage/event-table.ts";
import { type SequenceId, timeOfSequenceId } from "../storage/sequence-ids.ts";
import type { ShardTransaction } from "../storage/shard-transaction.ts";
import { areHandled, idempotencyKeyOf, markHandled, prepareVerdict } from "../storage/verdicts.ts";
import { type ActionContext, type ActionEvaluator, occasionOf, verdictOf } from "./action-evaluator.ts";
import type { Outbox } from "./outbox.ts";
import type { Rivals } from "./rivals.ts";
import type { StepFirings } from "./step-firings.ts";

const PARALLEL_ANCHORS = 8;
const ROWS_PER_READ = 256;
/** One step handles at most this many events of one anchor. */
const EVENTS_PER_TURN = 32;
/**
 * A duplicate that comes this soon makes the trigger handle the first copy, whose commit may have been cut off before
 * the background heard of it. An older first copy has been handled already.
 */
const RETRY_SPAN_MS = 600_000;
/** An event that waits for a rival transition looks again less and less often, within these limits. */
const FIRST_LOOK_MS = 5;
const LAST_LOOK_MS = 1000;
/** The transition may follow from a row whose commit was cut off, which can go unreported for hours. */
const MAX_RIVAL_WAIT_MS = 60_000;

interface EventTriggerParts {
  events: EventTable;
  evaluator: ActionEvaluator;
  outbox: Outbox;
  firings: StepFirings;
  rivals: Rivals;
  patience: Patience;
  wake(): void;
}

/** One anchor's waiting events that match the same actions. */
interface Waiting extends Queued {
  anchorKey: string;
  events: { fingerprint: string; sequenceId: SequenceId; position: SequenceId }[];
  /** A read of the profile that an earlier step began, and did not wait for. It covers the first `count` events. */
  lateRead: { context: Promise<ActionContext | undefined>; count: number } | undefined;
  /** How long the first event has waited for a transition that outranks its actions. */
  waitedMs: number;
}

/** Fires one shard's actions that wait for events. Each action's events have a lane, so a burst holds up no other action. */
export class EventTriggers {
  readonly queue = new FairQueue<Waiting>();
  readonly #parts: EventTriggerParts;

  constructor(parts: EventTriggerParts) {
    this.#parts = parts;
  }

  /** If it fails, it can be given the same rows again, since an event that waits twice is handled once. */
  async take(rows: LoggedRow[]): Promise<void> {
    const { events, evaluator } = this.#parts;
    for (const group of groupsOf(rows, ROWS_PER_READ)) {
      for (const [index, row] of (await events.rowsAt(group)).entries()) {
        if (shouldYield()) await yieldToOthers();
        const { anchorKey, position } = group[index] as LoggedRow;
        for (const entry of row.entries()) {
          const actions = evaluator.actionsOn(entry.event).filter(({ webhook }) => webhook);
          if (actions.length === 0) continue;
          const lane = actions.map((action) => action.key).join();
          const key = lane + anchorKey;
          const waiting = this.queue.get(key) ?? {
            key,
            position,
            anchorKey,
            events: [],
            lateRead: undefined,
            waitedMs: 0,
          };
          waiting.events.push({ fingerprint: entry.fingerprint, sequenceId: entry.sequenceId, position });
          this.queue.add(waiting, lane);
        }
      }
    }
  }

  /** The events leave the queue only once the step has committed. */
  async step(transaction: ShardTransaction, reads: number): Promise<void> {
    const taken = this.queue.take(reads, ({ events }) => 1 + Math.min(events.length, EVENTS_PER_TURN) / 2);
    for (const waiting of taken) this.queue.park(waiting, 0);
    const claimed = new Set<string>();
    await mapAtMost(taken, PARALLEL_ANCHORS, async (waiting) => {
      const done = transaction.isFull ? 0 : await this.#handle(transaction, waiting, claimed);
      transaction.afterCommit.push(() => {
        waiting.events.splice(0, done);
        if (waiting.events[0]) waiting.position = waiting.events[0].position;
        else this.queue.remove(waiting.key);
      });
    });
  }

  /** Resolves to how many of the events it has handled. `claimed` holds those that this step has seen to. */
  async #handle(transaction: ShardTransaction, waiting: Waiting, claimed: Set<string>): Promise<number> {
    const { evaluator, patience, wake } = this.#parts;
    const { key, anchorKey, lateRead } = waiting;
    waiting.lateRead = undefined;
    const events = waiting.events.slice(0, lateRead?.count ?? EVENTS_PER_TURN);
    const keys = events.map((event) => idempotencyKeyOf(anchorKey, event));
    const handled = await areHandled(transaction, keys);
    if (!handled.includes(false)) return events.length;

    const fingerprints = events.map(({ fingerprint }) => fingerprint);
    const reading = lateRead?.context ?? evaluator.contextFor(anchorKey, fingerprints);
    const read = await patience.waitFor(
      reading.then((context) => ({ context })),
      () => {
        this.queue.wake(key);
        wake();
      },
    );
    if (!read) {
      waiting.lateRead = { context: reading, count: events.length };
      this.queue.park(waiting, Number.POSITIVE_INFINITY);
      return 0;
    }
    const { context } = read;
    for (const [index, { fingerprint, sequenceId }] of events.entries()) {
      if (transaction.isFull) return index;
      const first = context?.firstCopies.get(fingerprint);
      if (!context || !first || handled[index] || claimed.has(keys[index] as string)) continue;
      if (timeOfSequenceId(sequenceId) - timeOfSequenceId(first.sequenceId) > RETRY_SPAN_MS) continue;
      if (await this.#waitsForRival(transaction, waiting, first, context.snapshot)) return index;
      claimed.add(keys[index] as string);
      await this.#fire(transaction, anchorKey, first, context.snapshot);
    }
    return events.length;
  }

  async #waitsForRival(
    transaction: ShardTransaction,
    waiting: Waiting,
    { event }: Entry,
    snapshot: ProfileSnapshot,
  ): Promise<boolean> {
    const { evaluator, rivals } = this.#parts;
    const mustWait =
      waiting.waitedMs < MAX_RIVAL_WAIT_MS &&
      (await rivals.isTransitionAhead(transaction, evaluator.actionsOn(event), snapshot));
    const waitMs = Math.min(FIRST_LOOK_MS + waiting.waitedMs, LAST_LOOK_MS);
    waiting.waitedMs = mustWait ? waiting.waitedMs + waitMs : 0;
    if (mustWait) this.queue.park(waiting, waitMs);
    return mustWait;
  }

  async #fire(
    transaction: ShardTransaction,
    anchorKey: string,
    first: Entry,
    snapshot: ProfileSnapshot,
  ): Promise<void> {
    const { evaluator, outbox, firings } = this.#parts;
    const occasion = occasionOf(await evaluator.actionsFor(first), anchorKey, first, snapshot);
    const { idempotencyKey } = occasion;
    markHandled(transaction, idempotencyKey);
    if (first.event.askedBy)
      return outbox.post(
        transaction,
        anchorKey,
        occasion,
        await evaluator.answer(occasion, first.sequenceId),
      );
    return firings.add(transaction, {
      ...occasion,
      owner: anchorKey,
      onFired(fired) {
        if (fired.length > 0) prepareVerdict(transaction, idempotencyKey, verdictOf(fired, snapshot));
      },
    });
  }
}
