const FEWEST_READS = 6;
/** Steps shrink when other work slows them. An action's lane that shrank as far would fall behind a few dozen events a second. */
const FEWEST_TRIGGER_READS = 24;
/** Work may take this many times as long as the commit that follows it, so that a slow disk does not shrink steps for nothing. */
const WORK_PER_COMMIT = 2;

/**
 * How many profiles a step may read for each lane. A webhook waits for the step before its own, so the number follows
 * how long steps take. It starts small, since nothing is in memory yet.
 */
export class StepSize {
  reads: number;
  readonly #mostReads: number;
  readonly #targetMs: number;

  /** With no target, every step may make the most reads. */
  constructor(mostReads: number, targetMs: number | undefined) {
    this.reads = targetMs === undefined ? mostReads : FEWEST_READS;
    this.#mostReads = mostReads;
    this.#targetMs = targetMs ?? Number.POSITIVE_INFINITY;
  }

  /** The same, for each action that waits for events. */
  get triggerReads(): number {
    return Math.max(this.reads / 2, FEWEST_TRIGGER_READS);
  }

  note(workMs: number, commitMs: number): void {
    const room = Math.max(this.#targetMs, WORK_PER_COMMIT * commitMs) / workMs;
    const reads = Math.ceil(this.reads * Math.min(room, 1.5));
    this.reads = Math.min(Math.max(reads, FEWEST_READS), this.#mostReads);
  }
}
