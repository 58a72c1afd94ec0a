import type { FastifyInstance } from "fastify";
import type { Answers } from "../../api/answers.ts";
import { isoTime } from "../../core/timestamp.ts";
import type { Engine } from "../../engine/engine.ts";

const STEP_MS = 2000;
const KEPT_STEPS = 150;
/** When a step has more requests than this, a random sample of their timings is kept. */
const MAX_TIMINGS = 1000;

/** This server's event rates and response times over the last five minutes, in steps of two seconds. */
export class Activity {
  readonly steps: Answers["Activity"]["steps"] = [];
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
