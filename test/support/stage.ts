import { setImmediate } from "node:timers/promises";
import type { Config } from "../../src/core/config/config.ts";
import type { Store } from "../../src/core/store.ts";
import type { Target } from "../../src/core/webhook.ts";
import type { Failure } from "../../src/engine/actions/sender.ts";
import type { Engine } from "../../src/engine/engine.ts";
import { segmentBatch } from "../../src/protocols/segment.ts";
import { NAMESPACE, realStore, TINY_TUNING } from "./harness.ts";
import { MemoryStore } from "./memory-store.ts";
import { decideOn, openTestEngine, passSettlingTime, testSignal } from "./test-engine.ts";
import { IS_EMBEDDED } from "./test-store.ts";

export const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];

export const iso = (time: number) => new Date(time).toISOString();

/** An engine with a clock that the test moves, and whose webhooks are kept and not sent. */
export class Stage {
  /** A Wednesday. */
  now = Date.parse("2026-03-11T12:00:00Z");
  engine!: Engine;
  /** What the receiver answers, if it is not success. */
  failure: Failure | undefined;
  /** It answers the requests to any path but `/` and `/hooks`, whose bodies may have any shape. */
  onRequest: (target: Target, body) => Failure | undefined = () => ({ error: "Nobody listens there." });
  readonly #attempts = [];

  private constructor(
    readonly store: Store,
    private readonly tuning: typeof TINY_TUNING,
  ) {}

  static async start(config: Config, tuning = TINY_TUNING, now?: number) {
    const stage = new Stage(IS_EMBEDDED ? new MemoryStore() : await realStore(), tuning);
    stage.now = now ?? stage.now;
    // Holdouts, shards and the folding of records follow from hashed ids, so a random namespace would vary them.
    await stage.restart({ ...config, namespace: config.namespace ?? NAMESPACE });
    return stage;
  }

  /** As after a crash. */
  async restart(config = this.engine.config) {
    await this.reopen(config);
    await this.settle();
  }

  /** The same, but the background does not run. */
  async reopen(config = this.engine.config) {
    this.engine = await openTestEngine(this.store, config, this, {
      tuning: this.tuning,
      sendWebhook: async (target, id, body) => {
        if (!/^\/(hooks)?$/.test(target.url.pathname))
          return this.onRequest(target, body && JSON.parse(body));
        const { type, timestamp, data } = JSON.parse(body);
        const user = data.entity?.key ?? data.profile.identifiers[0].value;
        this.#attempts.push({ id, type, timestamp, user, ...data });
        return this.failure;
      },
    });
  }

  /** Each call is a millisecond after the last, and the background then catches up. */
  async send(...batch: object[]) {
    await this.receive(batch);
    await this.settle();
  }

  /** Resolves to the actions that fired. */
  async decide(message: object, askedBy: "api" | "public" | "signed" = "api") {
    const receivedAt = ++this.now;
    return decideOn(this.engine, arrivalsOf([message], receivedAt), receivedAt, askedBy);
  }

  async wait(ms: number) {
    this.now += ms;
    await this.settle();
  }

  profile(userId: string) {
    return this.engine.profiles.read(`user_id:${userId}`);
  }

  /** The attempts since the last call. */
  webhooks() {
    return this.#attempts.splice(0);
  }

  /**
   * Until nothing is due, and every delivery has succeeded, failed for good, or waits for a later time.
   * On a shared store the settling time passes on the clock meanwhile.
   */
  async settle() {
    const signal = testSignal();
    const { worker, deliveries } = this.engine;
    for (;;) {
      // The test's timeout, and the deliveries, need a turn of the event loop.
      await setImmediate();
      signal?.throwIfAborted();
      await worker.step();
      await passSettlingTime(this.engine, this);
      if ((await worker.backlog()) > 0) continue;
      const { items } = await deliveries.failures({ limit: 1000 });
      const waiting = items.filter(({ nextAttemptAt }) => Date.parse(nextAttemptAt) > this.now);
      if ((await deliveries.counts()).pending === waiting.length) return;
    }
  }

  /** The background does not run. */
  receive(batch: object[], askedBy?: "api" | "public") {
    const receivedAt = ++this.now;
    return this.engine.ingest.receive(arrivalsOf(batch, receivedAt), receivedAt, askedBy);
  }
}

function arrivalsOf(batch: object[], receivedAt: number) {
  return segmentBatch(JSON.parse(JSON.stringify({ batch })), { receivedAt, source: "default" });
}
