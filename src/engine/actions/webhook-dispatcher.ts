import type { Action } from "../../core/action.ts";
import type { Config } from "../../core/config/config.ts";
import { messageOf } from "../../core/errors.ts";
import type { Store } from "../../core/store.ts";
import { RateLimiter } from "../../util/rate-limiter.ts";
import type { Coordinator } from "../coordination/coordinator.ts";
import type { Profiles } from "../profiles/profiles.ts";
import { type Cancellation, type Delivery, readBody } from "../storage/deliveries.ts";
import type { Clock } from "../storage/sequence-ids.ts";
import { decodeMessage } from "./message.ts";
import { type Failure, Sender, type SendWebhook } from "./sender.ts";

const IN_FLIGHT_PER_ACTION = 32;
/** The most attempts that wait in one lane. Any others stay in the store, and their timers offer them again. */
const MAX_WAITING = 100_000;

/** With neither a failure nor a cancellation, it has succeeded. */
export interface Result {
  failure?: Failure | undefined;
  cancellation?: Cancellation;
}

export interface AttemptResult extends Result {
  id: string;
  attempt: number;
}

export interface Attempt extends Pick<Delivery, "action" | "profile" | "createdAt"> {
  id: string;
  /** Counts from 1. */
  number: number;
  /** Where the result goes. It is undefined once the delivery's shard has gone to another server. */
  recipient(): ((result: AttemptResult) => void) | undefined;
}

interface Lane {
  action: Action | undefined;
  waiting: Set<Attempt>;
  inFlight: number;
  limiter: RateLimiter;
  timer: NodeJS.Timeout | undefined;
}

interface DispatcherParts {
  store: Store;
  config: Config;
  clock: Clock;
  coordinator: Coordinator;
}

/** When a delivery is cancelled if it has not succeeded. */
export function expiryOf(action: Action | undefined, { createdAt }: Pick<Delivery, "createdAt">): number {
  return createdAt + (action?.expiresMs ?? Number.POSITIVE_INFINITY);
}

/** Sends webhooks. Each action has a lane of its own, so a dead or slow endpoint holds up no other. */
export class WebhookDispatcher {
  readonly #parts: DispatcherParts;
  readonly #profiles: Profiles;
  readonly #sender: Sender;
  readonly #lanes = new Map<string, Lane>();

  constructor(parts: DispatcherParts, profiles: Profiles, send: SendWebhook) {
    this.#parts = parts;
    this.#profiles = profiles;
    this.#sender = new Sender(send);
  }

  hasRoom(action: string): boolean {
    return (this.#lanes.get(action)?.waiting.size ?? 0) < MAX_WAITING;
  }

  /** Returns false if the action's lane is full. */
  enqueue(attempt: Attempt): boolean {
    if (!this.hasRoom(attempt.action)) return false;
    const lane = this.#lanes.get(attempt.action) ?? {
      action: this.#parts.config.actions.find(({ name }) => name === attempt.action),
      waiting: new Set(),
      inFlight: 0,
      limiter: new RateLimiter(),
      timer: undefined,
    };
    this.#lanes.set(attempt.action, lane);
    lane.waiting.add(attempt);
    this.#dispatch(lane);
    return true;
  }

  stop(): Promise<void> {
    for (const { timer } of this.#lanes.values()) clearTimeout(timer);
    return this.#sender.stop();
  }

  #dispatch(lane: Lane): void {
    for (const attempt of lane.waiting) {
      if (lane.inFlight === IN_FLIGHT_PER_ACTION || this.#sender.isStopping) return;
      const isLive = attempt.recipient() && this.#parts.clock() < expiryOf(lane.action, attempt);
      if (isLive && !this.#takeTurn(lane)) return;
      lane.waiting.delete(attempt);
      if (!isLive) {
        this.#report(attempt, { cancellation: "expired" });
        continue;
      }
      lane.inFlight++;
      const result = this.#attempt(lane.action, attempt).catch(
        (error): Result => ({ failure: { error: messageOf(error) } }),
      );
      this.#sender.follow(result, (ended) => {
        this.#report(attempt, ended);
        lane.inFlight--;
        this.#dispatch(lane);
      });
    }
  }

  /** Each server keeps to its share of the rate, which is its share of the shards. */
  #takeTurn(lane: Lane): boolean {
    const { coordinator } = this.#parts;
    const rate = lane.action?.webhook?.rate;
    if (
      lane.limiter.take(
        rate && (rate * Math.max(coordinator.heldShards().length, 1)) / coordinator.shardCount,
      )
    )
      return true;
    lane.timer ??= setTimeout(() => {
      lane.timer = undefined;
      this.#dispatch(lane);
    }, Math.ceil(lane.limiter.waitMs));
    return false;
  }

  #report({ id, number, recipient }: Attempt, result: Result): void {
    recipient()?.({ id, attempt: number, ...result });
  }

  async #attempt(action: Action | undefined, { id, profile }: Attempt): Promise<Result> {
    if (!action?.webhook) return { failure: { error: "The action no longer has a webhook." } };
    const message = await readBody(this.#parts.store, id);
    if (message === undefined)
      return { failure: { error: "Its body was over 4 MB, and was not kept.", isFinal: true } };
    // This comes last, so that nothing is waited for between the check and the request.
    const condition = action.policy?.when;
    const snapshot = condition && (await this.#profiles.snapshotOf(profile));
    if (condition && !(snapshot && condition.evaluate(snapshot.subject).value))
      return { cancellation: "policy" };
    const { scope, standardBody } = decodeMessage(message);
    return { failure: await this.#sender.send(action.webhook, id, scope, standardBody) };
  }
}
