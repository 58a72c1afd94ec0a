import { type RowKey, scanAll } from "../../core/store.ts";
import { isoTime } from "../../core/timestamp.ts";
import type { ShardTransaction } from "../audiences/shard-transaction.ts";
import type { Context } from "../context.ts";
import { TRIAL_MS } from "../coordination/clock-history.ts";
import type { ProfileSnapshot } from "../profiles/profile-snapshot.ts";
import { Mark } from "../storage/marks.ts";
import { workRequest } from "../storage/work-item.ts";
import { firingId } from "./action-evaluator.ts";

import {
  type Delivery,
  deliveryRow,
  describeFailure,
  failureRow,
  openDeliveries,
  predatesErasure,
  RESTORED_PREFIX,
} from "./deliveries.ts";
import type { Fired } from "./verdicts.ts";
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
/** An attempt whose outcome is not known by then is made again, unless this server is still at it. */
const CHECK_AFTER_MS = 10 * SECOND;
const MAX_BODY_BYTES = 4 * 2 ** 20;

/** One shard's deliveries. Each has a row and a timer in the store, so a crash can only make it be sent again. */
export class Outbox {
  /** Yet to be recorded. */
  readonly outcomes: Outcome[] = [];
  readonly #context: Context;
  readonly #courier: WebhookDispatcher;
  /** With the courier, or back from it and not yet recorded. */
  readonly #out = new Set<string>();
  #isAbandoned = false;

  constructor(context: Context, courier: WebhookDispatcher) {
    this.#context = context;
    this.#courier = courier;
  }

  abandon(): void {
    this.#isAbandoned = true;
  }

  /** Takes those of the firings that have webhooks. */
  async post(
    draft: ShardTransaction,
    owner: string,
    occasion: string,
    observation: ProfileSnapshot,
    fired: Fired[],
  ): Promise<void> {
    const others = observation.person.keys.filter((key) => key !== owner);
    for (const { name, payload } of fired) {
      if (!this.#context.config.actions.some((action) => action.name === name && action.webhook)) continue;
      const id = firingId(name, occasion);
      if ((await draft.get([deliveryRow(id, "state")]))[0] !== undefined) continue;
      const { profile } = observation;
      const value = JSON.stringify({ type: name, timestamp: isoTime(draft.now), data: { profile, payload } });
      if (Buffer.byteLength(value) <= MAX_BODY_BYTES) draft.prepare({ ...deliveryRow(id, "body"), value });
      this.#open(draft, id, {
        action: name,
        profile: profile.id,
        owner,
        others,
        createdAt: draft.now,
        attempts: 0,
        due: 0,
      });
    }
  }

  record(draft: ShardTransaction, outcomes: Outcome[]): Promise<void> {
    const ids = outcomes.map(({ id }) => id);
    draft.afterCommit.push(() => {
      for (const id of ids) this.#out.delete(id);
    });
    return this.#forEach(draft, ids, (id, delivery, index) => {
      const { attempt, failure } = outcomes[index] as Outcome;
      if (!failure) return this.#close(draft, id, delivery);
      if (attempt <= delivery.attempts) return;
      const backoffMs = failure.isFinal ? undefined : BACKOFF_MS[attempt - 1];
      const waitMs =
        backoffMs &&
        Math.min(Math.max(backoffMs * (1 + Math.random() / 10), failure.retryAfterMs ?? 0), MAX_WAIT_MS);
      const due = draft.now + Math.ceil(waitMs ?? GIVEN_UP_LIFE_MS);
      const failed = this.#setGivenUp(
        draft,
        { ...delivery, attempts: attempt, error: failure.error, due },
        !waitMs,
      );
      this.#save(draft, id, failed);
      this.#listFailure(draft, id, failed);
    });
  }

  /** Each request is a delivery's id, which follows `RESTORED_PREFIX` if it has come with a backup. */
  async retry(draft: ShardTransaction, requests: string[]): Promise<void> {
    const isRestored = (request: string): boolean => request.startsWith(RESTORED_PREFIX);
    await this.#adopt(
      draft,
      requests.filter(isRestored).map((request) => request.slice(RESTORED_PREFIX.length)),
    );
    await this.#forEach(
      draft,
      requests.filter((request) => !isRestored(request)),
      (id, delivery) => this.#send(draft, id, this.#setGivenUp(draft, delivery, false)),
    );
  }

  ring(draft: ShardTransaction, ids: string[]): Promise<void> {
    return this.#forEach(draft, ids, (id, delivery) => {
      if (delivery.due > draft.now) return;
      if (!delivery.isGivenUp) return this.#send(draft, id, delivery);
      // It is deleted for its age, so a clock that may be wrong is not enough.
      const unconfirmedMs = delivery.due - this.#context.clockHistory.confirmedNow();
      if (unconfirmedMs > 0) draft.setTimer(draft.now + Math.min(unconfirmedMs, TRIAL_MS), id);
      else this.#close(draft, id, delivery);
    });
  }

  /** Drops the deliveries that tell of a key that has been erased. */
  async cancelAll(draft: ShardTransaction, erasedKey: string): Promise<void> {
    const ids = (await scanAll(draft.store, openDeliveries(erasedKey))).map(({ key }) => key);
    await this.#forEach(draft, ids, (id, delivery) => {
      if (delivery.owner === erasedKey) return this.#close(draft, id, delivery);
      if (!predatesErasure(this.#context.erased, delivery)) return;
      // Its own shard closes it when asked to send it.
      draft.write({ ...deliveryRow(id, "body"), value: undefined });
      draft.requests.push(workRequest(delivery.owner, Mark.RETRY, id));
    });
  }

  /** Takes on deliveries from a backup, and tries each now. A restore that is run again brings the same ones again. */
  async #adopt(draft: ShardTransaction, ids: string[]): Promise<void> {
    const rowsOf = (id: string): RowKey[] => [deliveryRow(id, "restored"), deliveryRow(id, "state")];
    await draft.get(ids.flatMap(rowsOf));
    for (const id of ids) {
      const [restored, state] = await draft.get(rowsOf(id));
      draft.write({ ...deliveryRow(id, "restored"), value: undefined });
      if (state === "") draft.write({ ...deliveryRow(id, "body"), value: undefined });
      if (restored === undefined || state !== undefined) continue;
      const delivery: Delivery = { ...JSON.parse(restored), isGivenUp: false, due: draft.now };
      if (delivery.attempts > 0) this.#listFailure(draft, id, delivery);
      this.#open(draft, id, delivery);
    }
  }

  #open(draft: ShardTransaction, id: string, delivery: Delivery): void {
    draft.ledger.deliveries.pending++;
    for (const key of [delivery.owner, ...(delivery.others ?? [])])
      draft.set({ ...openDeliveries(key), key: id }, "");
    this.#send(draft, id, delivery);
  }

  #listFailure(draft: ShardTransaction, id: string, delivery: Delivery): void {
    draft.set(failureRow(id, delivery), JSON.stringify(describeFailure(id, delivery)));
  }

  #send(draft: ShardTransaction, id: string, delivery: Delivery): void {
    if (predatesErasure(this.#context.erased, delivery)) {
      this.#close(draft, id, delivery);
      return;
    }
    // One that stands in a long lane, or waits for a place in it, is checked on less and less often.
    const isQueuing = this.#out.has(id) || !this.#courier.hasRoom(delivery.action);
    const patienceMs = isQueuing ? Math.min((draft.now - delivery.createdAt) / 2, HOUR) : 0;
    this.#save(draft, id, { ...delivery, due: draft.now + Math.ceil(Math.max(CHECK_AFTER_MS, patienceMs)) });
    const recipient = (): ((outcome: Outcome) => void) | undefined =>
      this.#isAbandoned ? undefined : (outcome) => void this.outcomes.push(outcome);
    draft.afterCommit.push(() => {
      const parcel = { id, action: delivery.action, attempt: delivery.attempts + 1, recipient };
      if (!this.#out.has(id) && this.#courier.carry(parcel)) this.#out.add(id);
    });
  }

  #save(draft: ShardTransaction, id: string, delivery: Delivery): void {
    draft.set(deliveryRow(id, "state"), JSON.stringify(delivery));
    draft.setTimer(delivery.due, id);
  }

  #close(draft: ShardTransaction, id: string, delivery: Delivery): void {
    draft.ledger.deliveries[delivery.isGivenUp ? "failed" : "pending"]--;
    draft.set(deliveryRow(id, "state"), "");
    for (const key of [delivery.owner, ...(delivery.others ?? [])])
      draft.set({ ...openDeliveries(key), key: id }, undefined);
    draft.write({ ...deliveryRow(id, "body"), value: undefined });
    if (delivery.attempts > 0) draft.set(failureRow(id, delivery), undefined);
  }

  #setGivenUp(draft: ShardTransaction, delivery: Delivery, isGivenUp: boolean): Delivery {
    const step = Number(isGivenUp) - Number(delivery.isGivenUp ?? false);
    draft.ledger.deliveries.failed += step;
    draft.ledger.deliveries.pending -= step;
    return { ...delivery, isGivenUp };
  }

  /** Those that are still open, each as the ones before it have left it. */
  async #forEach(
    draft: ShardTransaction,
    ids: string[],
    visit: (id: string, delivery: Delivery, index: number) => void,
  ): Promise<void> {
    await draft.get(ids.map((id) => deliveryRow(id, "state")));
    for (const [index, id] of ids.entries()) {
      const [state] = await draft.get([deliveryRow(id, "state")]);
      if (state) visit(id, JSON.parse(state), index);
    }
  }
}
