import type { Config } from "../../core/config/config.ts";
import { isoTime } from "../../core/timestamp.ts";
import type { ClockHistory } from "../coordination/clock-history.ts";
import { TRIAL_MS } from "../coordination/clock-history.ts";
import type { ProfileSnapshot } from "../profiles/profile-snapshot.ts";
import type { Delivery } from "../storage/deliveries.ts";
import {
  closeDelivery,
  deleteBody,
  indexDelivery,
  prepareBody,
  readDeliveries,
  readOpenDeliveryIds,
  saveDelivery,
  takeRestored,
} from "../storage/deliveries.ts";
import type { Erased } from "../storage/erasures.ts";
import { deleteFailure, saveFailure } from "../storage/failures.ts";
import type { ShardTransaction } from "../storage/shard-transaction.ts";
import type { Fired } from "../storage/verdicts.ts";
import type { RetryItem } from "../storage/work-item.ts";
import { firingId } from "./action-evaluator.ts";
import { predatesErasure, retryItem } from "./deliveries.ts";
import type { Outcome, WebhookDispatcher } from "./webhook-dispatcher.ts";

const [SECOND, MINUTE, HOUR] = [1000, 60_000, 3_600_000];
/** The waits between attempts: about two days in all. */
const BACKOFF_MS = [
  SECOND,
  5 * SECOND,
  30 * SECOND,
  2 * MINUTE,
  10 * MINUTE,
  30 * MINUTE,
  ...[1, 3, 6, 12, 24].map((hours) => hours * HOUR),
];
const MAX_WAIT_MS = 24 * HOUR;
const GIVEN_UP_LIFE_MS = 30 * 24 * HOUR;
/** If an attempt's outcome is not recorded within this time, it is made again, unless this server is still sending it. */
const CHECK_AFTER_MS = 10 * SECOND;
const OUTCOMES_PER_STEP = 512;
const MAX_BODY_BYTES = 4 * 2 ** 20;

export interface OutboxParts {
  config: Config;
  clockHistory: ClockHistory;
  erased: Erased;
}

/** One shard's deliveries. Each has a row and a timer in the store, so a crash can only make it be sent again. */
export class Outbox {
  /** The outcomes of attempts that no step has recorded yet. */
  readonly #outcomes: Outcome[] = [];
  readonly #parts: OutboxParts;
  readonly #dispatcher: WebhookDispatcher;
  /** The deliveries that are with the dispatcher, or whose outcome has not been recorded yet. */
  readonly #inFlight = new Set<string>();
  readonly #onOutcome: () => void;
  #isAbandoned = false;

  /** `onOutcome` is called when there is a new outcome to record. */
  constructor(parts: OutboxParts, dispatcher: WebhookDispatcher, onOutcome: () => void) {
    this.#onOutcome = onOutcome;
    this.#parts = parts;
    this.#dispatcher = dispatcher;
  }

  get hasOutcomes(): boolean {
    return this.#outcomes.length > 0;
  }

  abandon(): void {
    this.#isAbandoned = true;
  }

  /** Makes a delivery for each of the firings whose action has a webhook, unless it has been made before. */
  async post(
    transaction: ShardTransaction,
    owner: string,
    idempotencyKey: string,
    snapshot: ProfileSnapshot,
    fired: Fired[],
  ): Promise<void> {
    const others = snapshot.person.keys.filter((key) => key !== owner);
    for (const { name, payload } of fired) {
      if (!this.#parts.config.actions.some((action) => action.name === name && action.webhook)) continue;
      const id = firingId(name, idempotencyKey);
      if ((await readDeliveries(transaction, [id]))[0] !== undefined) continue;
      const { profile } = snapshot;
      const value = JSON.stringify({
        type: name,
        timestamp: isoTime(snapshot.now),
        data: { profile, payload },
      });
      if (Buffer.byteLength(value) <= MAX_BODY_BYTES) prepareBody(transaction, id, value);
      this.#open(transaction, id, {
        action: name,
        profile: profile.id,
        owner,
        others,
        // An erasure since the profile was read must cancel the delivery.
        createdAt: Math.min(snapshot.now, transaction.now),
        attempts: 0,
        due: 0,
      });
    }
  }

  /** Closes the deliveries that have succeeded, and schedules the next attempt of those that have failed. */
  recordOutcomes(transaction: ShardTransaction): Promise<void> {
    const outcomes = this.#outcomes.slice(0, OUTCOMES_PER_STEP);
    const ids = outcomes.map(({ id }) => id);
    transaction.afterCommit.push(() => {
      this.#outcomes.splice(0, outcomes.length);
      for (const id of ids) this.#inFlight.delete(id);
    });
    return this.#forEach(transaction, ids, (id, delivery, index) => {
      const { attempt, failure } = outcomes[index] as Outcome;
      if (!failure) return this.#close(transaction, id, delivery);
      if (attempt <= delivery.attempts) return;
      const backoffMs = failure.isFinal ? undefined : BACKOFF_MS[attempt - 1];
      const waitMs =
        backoffMs &&
        Math.min(Math.max(backoffMs * (1 + Math.random() / 10), failure.retryAfterMs ?? 0), MAX_WAIT_MS);
      const due = transaction.now + Math.ceil(waitMs ?? GIVEN_UP_LIFE_MS);
      const failed = this.#setGivenUp(
        transaction,
        { ...delivery, attempts: attempt, error: failure.error, due },
        !waitMs,
      );
      this.#save(transaction, id, failed);
      saveFailure(transaction, id, failed);
    });
  }

  async retry(transaction: ShardTransaction, items: RetryItem[]): Promise<void> {
    const idsOf = (wanted: boolean): string[] =>
      items.filter(({ isRestored = false }) => isRestored === wanted).map(({ delivery }) => delivery);
    await this.#adopt(transaction, idsOf(true));
    await this.#forEach(transaction, idsOf(false), (id, delivery) =>
      this.#send(transaction, id, this.#setGivenUp(transaction, delivery, false)),
    );
  }

  onTimers(transaction: ShardTransaction, ids: string[]): Promise<void> {
    return this.#forEach(transaction, ids, (id, delivery) => {
      if (delivery.due > transaction.now) return;
      if (!delivery.isGivenUp) return this.#send(transaction, id, delivery);
      // A delivery that was given up is deleted for its age, which only the confirmed time may decide.
      const unconfirmedMs = delivery.due - this.#parts.clockHistory.confirmedNow();
      if (unconfirmedMs > 0)
        transaction.setTimer(transaction.now + Math.min(unconfirmedMs, TRIAL_MS), "delivery", id);
      else this.#close(transaction, id, delivery);
    });
  }

  /** Drops the deliveries that hold data of a key that has been erased. */
  async cancelAll(transaction: ShardTransaction, erasedKey: string): Promise<void> {
    const ids = await readOpenDeliveryIds(transaction.store, erasedKey);
    await this.#forEach(transaction, ids, (id, delivery) => {
      if (delivery.owner === erasedKey) return this.#close(transaction, id, delivery);
      if (!predatesErasure(this.#parts.erased, delivery)) return;
      // Only the owner's shard may close the delivery, which it does when it is asked to send it.
      deleteBody(transaction, id);
      transaction.requests.push(retryItem(id, delivery));
    });
  }

  /** Adopts deliveries from a backup, and tries each now. A restore that is run again may bring the same ones again. */
  async #adopt(transaction: ShardTransaction, requested: string[]): Promise<void> {
    const ids = [...new Set(requested)];
    const [restored, states] = await Promise.all([
      takeRestored(transaction, ids),
      readDeliveries(transaction, ids),
    ]);
    for (const [index, id] of ids.entries()) {
      if (states[index] === "closed") deleteBody(transaction, id);
      if (restored[index] === undefined || states[index] !== undefined) continue;
      const delivery: Delivery = { ...restored[index], isGivenUp: false, due: transaction.now };
      if (delivery.attempts > 0) saveFailure(transaction, id, delivery);
      this.#open(transaction, id, delivery);
    }
  }

  #open(transaction: ShardTransaction, id: string, delivery: Delivery): void {
    transaction.state.deliveries.pending++;
    indexDelivery(transaction, id, delivery);
    this.#send(transaction, id, delivery);
  }

  #send(transaction: ShardTransaction, id: string, delivery: Delivery): void {
    if (predatesErasure(this.#parts.erased, delivery)) {
      this.#close(transaction, id, delivery);
      return;
    }
    // A delivery that waits in a long lane, or for a place in one, is checked on less and less often.
    const isQueuing = this.#inFlight.has(id) || !this.#dispatcher.hasRoom(delivery.action);
    const patienceMs = isQueuing ? Math.min((transaction.now - delivery.createdAt) / 2, HOUR) : 0;
    this.#save(transaction, id, {
      ...delivery,
      due: transaction.now + Math.ceil(Math.max(CHECK_AFTER_MS, patienceMs)),
    });
    const recipient = (): ((outcome: Outcome) => void) | undefined =>
      this.#isAbandoned ? undefined : this.#receive;
    transaction.afterCommit.push(() => {
      const attempt = { id, action: delivery.action, number: delivery.attempts + 1, recipient };
      if (!this.#inFlight.has(id) && this.#dispatcher.enqueue(attempt)) this.#inFlight.add(id);
    });
  }

  readonly #receive = (outcome: Outcome): void => {
    this.#outcomes.push(outcome);
    this.#onOutcome();
  };

  #save(transaction: ShardTransaction, id: string, delivery: Delivery): void {
    saveDelivery(transaction, id, delivery);
    transaction.setTimer(delivery.due, "delivery", id);
  }

  #close(transaction: ShardTransaction, id: string, delivery: Delivery): void {
    transaction.state.deliveries[delivery.isGivenUp ? "failed" : "pending"]--;
    closeDelivery(transaction, id, delivery);
    if (delivery.attempts > 0) deleteFailure(transaction, id, delivery);
  }

  #setGivenUp(transaction: ShardTransaction, delivery: Delivery, isGivenUp: boolean): Delivery {
    const step = Number(isGivenUp) - Number(delivery.isGivenUp ?? false);
    transaction.state.deliveries.failed += step;
    transaction.state.deliveries.pending -= step;
    return { ...delivery, isGivenUp };
  }

  /** Calls `handle` for each delivery that is still open. An id that comes twice sees what the first call has changed. */
  async #forEach(
    transaction: ShardTransaction,
    ids: string[],
    handle: (id: string, delivery: Delivery, index: number) => void,
  ): Promise<void> {
    await readDeliveries(transaction, ids);
    for (const [index, id] of ids.entries()) {
      const [delivery] = await readDeliveries(transaction, [id]);
      if (delivery !== undefined && delivery !== "closed") handle(id, delivery, index);
    }
  }
}
