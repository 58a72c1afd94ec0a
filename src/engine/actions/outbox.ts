import type { Action } from "../../core/action.ts";
import type { Config } from "../../core/config/config.ts";
import type { ClockHistory } from "../coordination/clock-history.ts";
import { TRIAL_MS } from "../coordination/clock-history.ts";
import type { Cancellation, Delivery } from "../storage/deliveries.ts";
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
import { type Erased, scrubRequestRows } from "../storage/erasures.ts";
import { deleteFailure, saveFailure } from "../storage/failures.ts";
import type { SequenceIds } from "../storage/sequence-ids.ts";
import type { ShardTransaction } from "../storage/shard-transaction.ts";
import type { Fired } from "../storage/verdicts.ts";
import type { RetryItem } from "../storage/work-item.ts";
import { predatesErasure, retryItem } from "./deliveries.ts";
import { type FiringRules, firingId, type Occasion } from "./firing-rules.ts";
import { encodeMessage } from "./message.ts";
import { scheduleAfter } from "./retry-schedule.ts";
import { type AttemptResult, expiryOf, type WebhookDispatcher } from "./webhook-dispatcher.ts";

const HOUR_MS = 3_600_000;
/** If an attempt's result is not recorded within this time, it is made again, unless this server is still sending it. */
const CHECK_AFTER_MS = 10_000;
const RESULTS_PER_STEP = 512;
const MAX_BODY_BYTES = 4 * 2 ** 20;

export interface OutboxParts {
  config: Config;
  clockHistory: ClockHistory;
  erased: Erased;
  sequenceIds: SequenceIds;
  rules: FiringRules;
}

/** One shard's deliveries. Each has a row and a timer in the store, so a crash can only make it be sent again. */
export class Outbox {
  /** The results of attempts that no step has recorded yet. */
  readonly #results: AttemptResult[] = [];
  readonly #parts: OutboxParts;
  readonly #dispatcher: WebhookDispatcher;
  /** The deliveries that are with the dispatcher, or whose result has not been recorded yet. */
  readonly #inFlight = new Set<string>();
  readonly #onResult: () => void;
  #isAbandoned = false;

  /** `onResult` is called when there is a new result to record. */
  constructor(parts: OutboxParts, dispatcher: WebhookDispatcher, onResult: () => void) {
    this.#onResult = onResult;
    this.#parts = parts;
    this.#dispatcher = dispatcher;
  }

  get hasResults(): boolean {
    return this.#results.length > 0;
  }

  abandon(): void {
    this.#isAbandoned = true;
  }

  /** Makes a delivery for each of the firings whose action has a webhook, unless it has been made before. */
  async post(
    transaction: ShardTransaction,
    owner: string,
    occasion: Occasion,
    fired: Fired[],
  ): Promise<void> {
    const { idempotencyKey, snapshot } = occasion;
    const others = snapshot.sourceKeys.filter((key) => key !== owner);
    for (const { name, payload } of fired) {
      const webhook = this.#actionNamed(name)?.webhook;
      const id = firingId(name, idempotencyKey);
      if (!webhook || (await readDeliveries(transaction, [id]))[0] !== undefined) continue;
      const { profile, entity } = snapshot;
      const hasExpressions = webhook.hasOwnBody || webhook.hasVariableUrl;
      const { event, entities } = await this.#parts.rules.scopeOf(occasion);
      const more = hasExpressions || entity ? { event, entities, ...(entity && { profile }) } : undefined;
      const message = encodeMessage(name, snapshot.now, entity ? { entity } : { profile }, payload, more);
      if (Buffer.byteLength(message) <= MAX_BODY_BYTES) prepareBody(transaction, id, message);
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

  /** Closes the deliveries that have succeeded or were cancelled, and schedules the next attempt of those that have failed. */
  recordResults(transaction: ShardTransaction): Promise<void> {
    const results = this.#results.slice(0, RESULTS_PER_STEP);
    const ids = results.map(({ id }) => id);
    transaction.afterCommit.push(() => {
      this.#results.splice(0, results.length);
      for (const id of ids) this.#inFlight.delete(id);
    });
    return this.#forEach(transaction, ids, (id, delivery, index) => {
      const { attempt, failure, cancellation } = results[index] as AttemptResult;
      if (!failure) return this.#close(transaction, id, delivery, cancellation);
      if (attempt <= delivery.attempts) return;
      const { due, isGivenUp } = scheduleAfter(delivery, failure, transaction.now);
      const manualAttempts = delivery.resumes ? (delivery.manualAttempts ?? 0) + 1 : delivery.manualAttempts;
      const failed = this.#setGivenUp(
        transaction,
        { ...delivery, attempts: attempt, manualAttempts, resumes: undefined, error: failure.error, due },
        isGivenUp,
      );
      this.#save(transaction, id, failed);
      saveFailure(transaction, id, failed);
    });
  }

  async retry(transaction: ShardTransaction, items: RetryItem[]): Promise<void> {
    const idsOf = (wanted: boolean): string[] =>
      items.filter(({ isRestored = false }) => isRestored === wanted).map(({ delivery }) => delivery);
    await this.#adopt(transaction, idsOf(true));
    await this.#forEach(transaction, idsOf(false), (id, delivery) => {
      const {
        due,
        isGivenUp = false,
        resumes = this.#inFlight.has(id) ? undefined : { due, isGivenUp },
      } = delivery;
      this.#send(transaction, id, { ...this.#setGivenUp(transaction, delivery, false), resumes });
    });
  }

  onTimers(transaction: ShardTransaction, ids: string[]): Promise<void> {
    return this.#forEach(transaction, ids, (id, delivery) => {
      if (this.#hasExpired(transaction, delivery))
        return this.#cancelUnlessSending(transaction, id, delivery);
      if (delivery.due > transaction.now) return;
      if (!delivery.isGivenUp) return this.#send(transaction, id, delivery);
      // A delivery that was given up is deleted for its age, which only the confirmed time may decide.
      const unconfirmedMs = delivery.due - this.#parts.clockHistory.confirmedNow();
      if (unconfirmedMs > 0)
        transaction.setTimer(transaction.now + Math.min(unconfirmedMs, TRIAL_MS), "delivery", id);
      else this.#close(transaction, id, delivery, "failed");
    });
  }

  /** Drops the deliveries that hold data of a key that has been erased. */
  async cancelAll(transaction: ShardTransaction, erasedKey: string): Promise<void> {
    const ids = await readOpenDeliveryIds(transaction.store, erasedKey);
    await this.#forEach(transaction, ids, (id, delivery) => {
      if (delivery.owner === erasedKey) return this.#close(transaction, id, delivery, "erased");
      if (!predatesErasure(this.#parts.erased, delivery)) return;
      // Only the owner's shard may close the delivery, which it does when it is asked to send it.
      deleteBody(transaction, id);
      transaction.requests.push(retryItem(id, delivery));
    });
  }

  /** Adopts deliveries from a backup or an erasure, and tries each now. A restore that is run again may bring the same ones again. */
  async #adopt(transaction: ShardTransaction, requested: string[]): Promise<void> {
    const ids = [...new Set(requested)];
    const [restored, states] = await Promise.all([
      takeRestored(transaction, ids),
      readDeliveries(transaction, ids),
    ]);
    for (const [index, id] of ids.entries()) {
      // A commit that was cut off may have left a body and nothing else.
      if (states[index] === "closed" || (states[index] ?? restored[index]) === undefined)
        deleteBody(transaction, id);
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
      this.#close(transaction, id, delivery, "erased");
      return;
    }
    // A delivery that waits in a long lane, or for a place in one, is checked on less and less often.
    const isQueuing = this.#inFlight.has(id) || !this.#dispatcher.hasRoom(delivery.action);
    const patienceMs = isQueuing ? Math.min((transaction.now - delivery.createdAt) / 2, HOUR_MS) : 0;
    this.#save(transaction, id, {
      ...delivery,
      due: transaction.now + Math.ceil(Math.max(CHECK_AFTER_MS, patienceMs)),
    });
    const recipient = (): ((result: AttemptResult) => void) | undefined =>
      this.#isAbandoned ? undefined : this.#receive;
    transaction.afterCommit.push(() => {
      const { action, profile, createdAt } = delivery;
      const attempt = { id, action, profile, createdAt, number: delivery.attempts + 1, recipient };
      if (!this.#inFlight.has(id) && this.#dispatcher.enqueue(attempt)) this.#inFlight.add(id);
    });
  }

  readonly #receive = (result: AttemptResult): void => {
    this.#results.push(result);
    this.#onResult();
  };

  #save(transaction: ShardTransaction, id: string, delivery: Delivery): void {
    saveDelivery(transaction, id, delivery);
    const expiry = expiryOf(this.#actionNamed(delivery.action), delivery);
    transaction.setTimer(Math.min(delivery.due, Math.max(expiry, transaction.now)), "delivery", id);
  }

  #hasExpired({ now }: ShardTransaction, delivery: Delivery): boolean {
    return expiryOf(this.#actionNamed(delivery.action), delivery) <= now;
  }

  /** A request that is under way may yet succeed, and the dispatcher cancels one that has not begun. */
  #cancelUnlessSending(transaction: ShardTransaction, id: string, delivery: Delivery): void {
    if (this.#inFlight.has(id)) transaction.setTimer(transaction.now + CHECK_AFTER_MS, "delivery", id);
    else this.#close(transaction, id, delivery, "expired");
  }

  #actionNamed(name: string): Action | undefined {
    return this.#parts.config.actions.find((action) => action.name === name);
  }

  /** With no `end`, it has been delivered. */
  #close(
    transaction: ShardTransaction,
    id: string,
    delivery: Delivery,
    end: Cancellation | "failed" | undefined,
  ): void {
    const { store, now } = transaction;
    if (delivery.isOfErasure)
      for (const row of scrubRequestRows(store, this.#parts.sequenceIds, now)) transaction.prepare(row);
    transaction.state.deliveries[delivery.isGivenUp ? "failed" : "pending"]--;
    closeDelivery(transaction, id, delivery, end);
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
