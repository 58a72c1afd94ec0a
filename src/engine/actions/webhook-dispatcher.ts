import { setMaxListeners } from "node:events";
import type { Webhook } from "../../core/action.ts";
import type { Config } from "../../core/config/config.ts";
import { messageOf } from "../../core/errors.ts";
import type { Store } from "../../core/store.ts";
import { pause } from "../../util/sleep.ts";
import { readBody } from "../storage/deliveries.ts";

const IN_FLIGHT_PER_ACTION = 32;
/** The most attempts that wait in one lane. Any others stay in the store, and their timers offer them again. */
const MAX_WAITING = 100_000;
const STOP_GRACE_MS = 2000;

export interface Failure {
  error: string;
  retryAfterMs?: number | undefined;
  /** The delivery must not be tried again. */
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
  /** Counts from 1. */
  number: number;
  /** Where the outcome goes. It is undefined once the delivery's shard has gone to another server. */
  recipient(): ((outcome: Outcome) => void) | undefined;
}

interface Lane {
  waiting: Set<Attempt>;
  inFlight: number;
}

interface DispatcherParts {
  store: Store;
  config: Config;
}

/** Sends webhooks. Each action has a lane of its own, so a dead or slow endpoint holds up no other. */
export class WebhookDispatcher {
  readonly #parts: DispatcherParts;
  readonly #send: SendWebhook;
  readonly #lanes = new Map<string, Lane>();
  readonly #attempts = new Set<Promise<void>>();
  readonly #abort = new AbortController();
  #isStopping = false;

  constructor(parts: DispatcherParts, send: SendWebhook) {
    this.#parts = parts;
    this.#send = send;
    // Every open request listens to it.
    setMaxListeners(0, this.#abort.signal);
  }

  hasRoom(action: string): boolean {
    return (this.#lanes.get(action)?.waiting.size ?? 0) < MAX_WAITING;
  }

  /** Returns false if the action's lane is full. */
  enqueue(attempt: Attempt): boolean {
    const lane = this.#lanes.get(attempt.action) ?? { waiting: new Set(), inFlight: 0 };
    if (!this.hasRoom(attempt.action)) return false;
    this.#lanes.set(attempt.action, lane);
    lane.waiting.add(attempt);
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
    for (const attempt of lane.waiting) {
      if (lane.inFlight === IN_FLIGHT_PER_ACTION || this.#isStopping) return;
      lane.waiting.delete(attempt);
      if (!attempt.recipient()) continue;
      lane.inFlight++;
      const running = this.#attempt(attempt)
        .catch((error): Failure => ({ error: messageOf(error) }))
        .then((failure) => {
          // An attempt that was cut off by our own stop is not the receiver's failure.
          if (!this.#abort.signal.aborted)
            attempt.recipient()?.({ id: attempt.id, attempt: attempt.number, failure });
          this.#attempts.delete(running);
          lane.inFlight--;
          this.#dispatch(lane);
        });
      this.#attempts.add(running);
    }
  }

  async #attempt({ id, action }: Attempt): Promise<Failure | undefined> {
    const { store, config } = this.#parts;
    const { webhook } = config.actions.find(({ name }) => name === action) ?? {};
    if (!webhook) return { error: "The action no longer has a webhook." };
    const body = await readBody(store, id);
    if (body === undefined) return { error: "Its body was over 4 MB, and was not kept.", isFinal: true };
    return this.#send(webhook, id, body, this.#abort.signal);
  }
}
