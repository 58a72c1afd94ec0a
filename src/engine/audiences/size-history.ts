import { type Range, scanAll } from "../../core/store.ts";
import { isoTime } from "../../core/timestamp.ts";
import type { Context } from "../context.ts";
import type { Job } from "../jobs/worker.ts";
import { Lists } from "./lists.ts";

/** Each is a ring of rows, in which a new sample takes the place of the oldest. */
export const SPANS = {
  "24h": { stepMs: 60_000, samples: 24 * 60 },
  "90d": { stepMs: 3_600_000, samples: 90 * 24 },
};
export type Span = keyof typeof SPANS;

type Sample = [time: number, sizes: [audience: string, size: number][]];

/** Oldest first. It ends with the size now. */
export async function sizeHistory(
  context: Context,
  audience: string,
  span: Span,
): Promise<{ time: string; size: number }[]> {
  const { stepMs, samples } = SPANS[span];
  const stored = (await scanAll(context.store, ringOf(span))).map(({ value }): Sample => JSON.parse(value));
  const latest = await takeSample(context);
  const [now] = latest;
  return [...stored.filter(([time]) => time > now - stepMs * samples && time < now), latest]
    .sort(([a], [b]) => a - b)
    .flatMap(([time, sizes]) =>
      sizes.filter(([name]) => name === audience).map(([, size]) => ({ time: isoTime(time), size })),
    );
}

/** Notes the audiences' sizes once a minute. The first shard's holder does it. */
export class SizeRecorder implements Job {
  readonly idleMs = 1000;
  readonly #context: Context;
  /** The last step of each span that has its sample. */
  readonly #sampled = new Map<Span, number>();

  constructor(context: Context) {
    this.#context = context;
  }

  async step(): Promise<boolean> {
    const { store, clock, coordinator, config } = this.#context;
    if (config.definitions.audiences.length === 0 || !coordinator.heldShards().includes(0)) return false;
    for (const span of Object.keys(SPANS) as Span[]) {
      const step = Math.floor(clock() / SPANS[span].stepMs);
      if (this.#sampled.get(span) === step) continue;
      coordinator.checkReady();
      const value = JSON.stringify(await takeSample(this.#context));
      await store.write([{ ...ringOf(span), key: String(step % SPANS[span].samples), value }]);
      this.#sampled.set(span, step);
    }
    return false;
  }
}

async function takeSample(context: Context): Promise<Sample> {
  const sizes = await new Lists(context).sizes();
  return [context.clock(), sizes.map(({ name, size }) => [name, size])];
}

function ringOf(span: Span): Range {
  return { table: "meta", partition: `sizes ${span}` };
}
