import type { FastifyInstance } from "fastify";
import { isoTime } from "../../core/timestamp.ts";
import type { Engine } from "../../engine/engine.ts";

const STEP_MS = 2000;
const KEPT_STEPS = 150;
/** Of more requests in one step, a fair sample is timed. */
const MAX_TIMINGS = 1000;

export interface Step {
  time: string;
  /** Each a second. */
  stored: number;
  rejected: number;
  /** Of the posts that stored events, in milliseconds. Null if there were none. */
  p50: number | null;
  p99: number | null;
}

/** This server's last five minutes. */
export class Activity {
  readonly steps: Step[] = [];
  readonly #engine: Engine;
  #timings: number[] = [];
  #requests = 0;
  #before: Record<"stored" | "rejected" | "at", number>;

  constructor(app: FastifyInstance, engine: Engine) {
    this.#engine = engine;
    this.#before = { ...engine.ingest.counts, at: performance.now() };
    const timer = setInterval(() => this.#endStep(), STEP_MS).unref();
    app.addHook("onClose", async () => clearInterval(timer));
  }

  /** Times what is posted to the tracking paths. */
  watch(tracking: FastifyInstance): void {
    tracking.addHook("onResponse", ({ method }, { elapsedTime, statusCode }, done) => {
      if (method === "POST" && statusCode === 200) {
        const place =
          ++this.#requests <= MAX_TIMINGS ? this.#requests - 1 : Math.floor(Math.random() * this.#requests);
        if (place < MAX_TIMINGS) this.#timings[place] = elapsedTime;
      }
      done();
    });
  }

  #endStep(): void {
    const { ingest, clock } = this.#engine;
    const now = { ...ingest.counts, at: performance.now() };
    const rateOf = (name: "stored" | "rejected"): number =>
      rounded(((now[name] - this.#before[name]) * 1000) / (now.at - this.#before.at));
    const timings = Float64Array.from(this.#timings).sort();
    const percentile = (share: number): number | null =>
      timings.length > 0 ? rounded(timings[Math.ceil(timings.length * share) - 1] as number) : null;
    this.steps.push({
      time: isoTime(clock()),
      stored: rateOf("stored"),
      rejected: rateOf("rejected"),
      p50: percentile(0.5),
      p99: percentile(0.99),
    });
    this.steps.splice(0, this.steps.length - KEPT_STEPS);
    this.#timings = [];
    this.#requests = 0;
    this.#before = now;
  }
}

function rounded(value: number): number {
  return Math.round(value * 10) / 10;
}
