import { setTimeout } from "node:timers/promises";
import { assert } from "../../util/assert.ts";

const READ_EVERY_MS = 1000;
/** After this long without a reading the machine may have been suspended, which stops its monotonic clock. */
const OVERDUE_MS = 5000;
/** Two machines' clocks are taken to run at rates that differ by no more than this share. */
const MAX_DRIFT = 1e-4;
/** The first answers of a new connection are slow, and so say little about the time. */
const FIRST_READINGS = 3;

/** The least and the most that the node's clock can be ahead of this process's monotonic clock. */
interface Offset {
  leastMs: number;
  mostMs: number;
}

/**
 * Of two writes to a row, Cassandra keeps the one with the later timestamp, whichever came last. So the timestamps
 * cannot come from each server's own clock, or from each node's. All servers follow the clock of one node instead.
 *
 * A server knows that clock only to within a millisecond or two. It gives a write the latest time that it can be, and
 * holds the answer back until that time has surely passed. A write that begins after the answer, on any server,
 * therefore gets a later timestamp. This is known as commit wait. The write itself usually takes longer than the wait.
 */
export class WriteClock {
  readonly #readNode: () => Promise<number>;
  readonly #maxJumpMs: number;
  #offset: Offset = { leastMs: Number.NEGATIVE_INFINITY, mostMs: Number.POSITIVE_INFINITY };
  #offsetKnownAt = 0;
  /** This is by the wall clock, which keeps running while the machine is suspended. */
  #lastAskedAt = Date.now();
  #overdueReading: Promise<void> | undefined;

  /** `readNode` resolves to the node's time in whole milliseconds. */
  constructor(readNode: () => Promise<number>, maxJumpMs: number) {
    this.#readNode = readNode;
    this.#maxJumpMs = maxJumpMs;
  }

  async start(): Promise<void> {
    for (let reading = 0; reading < FIRST_READINGS; reading++) await this.#read();
  }

  /** Runs a write with its timestamp, in microseconds. */
  async stamp(write: (timestamp: number) => Promise<unknown>): Promise<void> {
    await this.#refresh();
    const { leastMs, mostMs } = this.#offsetNow();
    assert(Number.isFinite(mostMs), "the node's clock is read before the first write");
    const startedAt = performance.now();
    // A write that fails may still land, so what follows it must be later too.
    try {
      await write(Math.floor((startedAt + mostMs) * 1000));
    } finally {
      const passedAt = startedAt + mostMs - leastMs;
      while (performance.now() <= passedAt) await setTimeout(passedAt - performance.now());
    }
  }

  async #refresh(): Promise<void> {
    const ageMs = Math.abs(Date.now() - this.#lastAskedAt);
    if (ageMs > READ_EVERY_MS) {
      this.#lastAskedAt = Date.now();
      // If this reading fails, the last one still holds, with a margin of error that widens over time.
      const reading = this.#read().catch(() => {});
      if (ageMs > OVERDUE_MS) this.#overdueReading = reading;
    }
    await this.#overdueReading;
  }

  async #read(): Promise<void> {
    const askedAt = performance.now();
    const time = await this.#readNode();
    const answeredAt = performance.now();
    const read: Offset = { leastMs: time - answeredAt, mostMs: time + 1 - askedAt };
    const known = this.#offsetNow();
    const both: Offset = {
      leastMs: Math.max(read.leastMs, known.leastMs),
      mostMs: Math.min(read.mostMs, known.mostMs),
    };
    // The two disagree if the node's clock has been set, or another node has answered. A long jump is believed only
    // if this machine's clock shows it too, since a row written far in the future could never be changed again.
    const jumpMs = both.leastMs - both.mostMs;
    if (jumpMs > this.#maxJumpMs && Math.abs(time - Date.now()) > this.#maxJumpMs) return;
    this.#offset = jumpMs > 0 ? read : both;
    this.#offsetKnownAt = answeredAt;
  }

  #offsetNow(): Offset {
    const driftMs = (performance.now() - this.#offsetKnownAt) * MAX_DRIFT;
    return { leastMs: this.#offset.leastMs - driftMs, mostMs: this.#offset.mostMs + driftMs };
  }
}
