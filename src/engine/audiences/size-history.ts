import { allAudiences } from "../../core/entities/entity.ts";
import { isoTime } from "../../core/timestamp.ts";
import type { Job } from "../jobs/worker.ts";
import type { Clock } from "../storage/sequence-ids.ts";
import type { SizeSample } from "../storage/size-samples.ts";
import { readSizeSamples, writeSizeSample } from "../storage/size-samples.ts";
import type { ListsParts } from "./lists.ts";
import { Lists } from "./lists.ts";

/** For each span of history, the time between two samples and how many samples are kept. */
export const SPANS = {
  "24h": { stepMs: 60_000, samples: 24 * 60 },
  "90d": { stepMs: 3_600_000, samples: 90 * 24 },
};
export type Span = keyof typeof SPANS;

interface SizeHistoryParts extends ListsParts {
  clock: Clock;
}

/** An audience's sizes, oldest first. The last one is its size now, unless the lists are being built. */
export async function sizeHistory(
  parts: SizeHistoryParts,
  audience: string,
  span: Span,
): Promise<{ time: string; size: number }[]> {
  const { stepMs, samples } = SPANS[span];
  const stored = await readSizeSamples(parts.store, span);
  const latest = await takeSample(parts);
  const now = latest?.time ?? parts.clock();
  return [
    ...stored.filter(({ time }) => time > now - stepMs * samples && time < now),
    ...(latest ? [latest] : []),
  ]
    .sort((a, b) => a.time - b.time)
    .flatMap(({ time, sizes }) =>
      sizes.filter(({ name }) => name === audience).map(({ size }) => ({ time: isoTime(time), size })),
    );
}

/** Records the audiences' sizes once a minute. Only the server that holds the first shard does so. */
export class SizeRecorder implements Job {
  readonly idleMs = 1000;
  readonly #parts: SizeHistoryParts;
  /** For each span, the number of the last interval that has been sampled. */
  readonly #sampled = new Map<Span, number>();

  constructor(parts: SizeHistoryParts) {
    this.#parts = parts;
  }

  async step(): Promise<boolean> {
    const { store, clock, coordinator, config } = this.#parts;
    if (allAudiences(config).length === 0 || !coordinator.heldShards().includes(0)) return false;
    for (const span of Object.keys(SPANS) as Span[]) {
      const step = Math.floor(clock() / SPANS[span].stepMs);
      if (this.#sampled.get(span) === step) continue;
      coordinator.checkReady();
      const sample = await takeSample(this.#parts);
      if (!sample) break;
      await writeSizeSample(store, span, step % SPANS[span].samples, sample);
      this.#sampled.set(span, step);
    }
    return false;
  }
}

/** There is none while the lists are being built, since an audience would seem to have grown from nothing. */
async function takeSample(parts: SizeHistoryParts): Promise<SizeSample | undefined> {
  const lists = new Lists(parts);
  if (await lists.isBuilding()) return undefined;
  const sizes = await lists.sizes();
  return { time: parts.clock(), sizes };
}
