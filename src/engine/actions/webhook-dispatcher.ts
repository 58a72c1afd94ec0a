import { setMaxListeners } from "node:events";
import type { Webhook } from "../../core/action.ts";
import { messageOf } from "../../core/errors.ts";
import { getOne } from "../../core/store.ts";
import { pause } from "../../util/sleep.ts";
import type { Context } from "../context.ts";
import { deliveryRow } from "./deliveries.ts";

const IN_FLIGHT_PER_ACTION = 32;
/** More stay in the store, and are offered again by their timers. */
const MAX_WAITING = 100_000;
const STOP_GRACE_MS = 2000;

export interface Failure {
  error: string;
  retryAfterMs?: number | undefined;
  /** The receiver wants no more of it. */
  isFinal?: boolean;
}

/** Resolves to undefined if the receiver has taken it. */
export type SendWebhook = (
  webhook: Webhook,
  id: string,
  body: string,
  signal: AbortSignal,
) => Promise<Failure | undefined>;

export interface Outcome {
  id: string;
  attempt: number;
  failure: Failure | undefined;
}

export interface Attempt {
  id: string;
  action: string;
  attempt: number;
  /** Undefined once its shard has gone to another server. */
  recipient(): ((outcome: Outcome) => void) | undefined;
}

interface Lane {
  waiting: Set<Attempt>;
  inFlight: number;
}

/** Makes attempts. Each action has a lane of its own, so a dead or slow endpoint holds up no other. */
export class WebhookDispatcher {
  readonly #context: Context;
  readonly #send: SendWebhook;
  readonly #lanes = new Map<string, Lane>();
  readonly #attempts = new Set<Promise<void>>();
  readonly #abort = new AbortController();
  #isStopping = false;

  constructor(context: Context, send: SendWebhook) {
    this.#context = context;
    this.#send = send;
    // Every open request listens to it.
    setMaxListeners(0, this.#abort.signal);
  }

  hasRoom(action: string): boolean {
    return (this.#lanes.get(action)?.waiting.size ?? 0) < MAX_WAITING;
  }

  /** False if the lane is full. */
  carry(parcel: Attempt): boolean {
    const lane = this.#lanes.get(parcel.action) ?? { waiting: new Set(), inFlight: 0 };
    if (!this.hasRoom(parcel.action)) return false;
    this.#lanes.set(parcel.action, lane);
    lane.waiting.add(parcel);
    this.#dispatch(lane);
    return true;
  }

  async stop(): Promise<void> {
    this.#isStopping = true;
    void Promise.all(this.#attempts).then(() => this.#abort.abort());
    await pause(STOP_GRACE_MS, this.#abort.signal);
    this.#abort.abort();
  }

  #dispatch(lane: Lane): void {
    for (const parcel of lane.waiting) {
      if (lane.inFlight === IN_FLIGHT_PER_ACTION || this.#isStopping) return;
      lane.waiting.delete(parcel);
      if (!parcel.recipient()) continue;
      lane.inFlight++;
      const attempt = this.#attempt(parcel)
        .catch((error): Failure => ({ error: messageOf(error) }))
        .then((failure) => {
          // One that was cut off by our own stop is not the receiver's failure.
          if (!this.#abort.signal.aborted)
            parcel.recipient()?.({ id: parcel.id, attempt: parcel.attempt, failure });
          this.#attempts.delete(attempt);
          lane.inFlight--;
          this.#dispatch(lane);
        });
      this.#attempts.add(attempt);
    }
  }

  async #attempt({ id, action }: Attempt): Promise<Failure | undefined> {
    const { store, config } = this.#context;
    const { webhook } = config.actions.find(({ name }) => name === action) ?? {};
    if (!webhook) return { error: "The action no longer has a webhook." };
    const body = await getOne(store, deliveryRow(id, "body"));
    if (body === undefined) return { error: "Its body was over 4 MB, and was not kept.", isFinal: true };
    return this.#send(webhook, id, body, this.#abort.signal);
  }
}
