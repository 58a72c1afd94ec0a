import { DAY_MS } from "../../core/retention.ts";
import { getOne, type RowKey, type Store } from "../../core/store.ts";
import type { Clock } from "../storage/sequence-ids.ts";

const HISTORY_ROW: RowKey = { table: "meta", partition: "installation", key: "clock" };

/** A gap of up to this length, as a quick restart leaves, is believed at once. */
const BELIEVED_GAP_MS = 300_000;
/** A longer gap is believed once servers have run for this long without the clock going back. */
export const TRIAL_MS = DAY_MS;
/** NTP makes corrections of this size in the ordinary way. */
const HARMLESS_STEP_BACK_MS = 2000;
const SAVE_INTERVAL_MS = 60_000;

interface History {
  /** The latest reading of the clock. */
  latest: number;
  confirmed: number;
  /** The latest time that has ever been confirmed. A clock that says less is slow. */
  surelyPassed: number;
  /** The reading that will be confirmed next, carried forward by the running time since, and that running time. */
  trial?: { time: number; ranMs: number } | undefined;
  /** The latest reading that the clock has ever gone back from. */
  wasAheadUntil: number;
}

interface Clocks {
  clock: Clock;
  /** It counts milliseconds from any start, and never jumps. */
  uptime: Clock;
  /** For a store from before the history was kept, this is the latest reading. */
  lastWriteTime: number;
}

/**
 * What the clock has said, kept across restarts. Time that passed while no server ran cannot be told from a clock that
 * is wrong. So nothing is deleted for its age until that time has been confirmed.
 */
export class ClockHistory {
  readonly #store: Store;
  readonly #clock: Clock;
  readonly #uptime: Clock;
  readonly #history: History;
  #countedAt: number;
  #savedAt = 0;

  private constructor(store: Store, clock: Clock, uptime: Clock, history: History) {
    this.#store = store;
    this.#clock = clock;
    this.#uptime = uptime;
    this.#history = history;
    this.#countedAt = uptime();
  }

  static async open(store: Store, { clock, uptime, lastWriteTime }: Clocks): Promise<ClockHistory> {
    const stored = await getOne(store, HISTORY_ROW);
    const now = clock();
    const fresh: History = {
      latest: Math.max(now, lastWriteTime),
      confirmed: now,
      surelyPassed: now,
      wasAheadUntil: 0,
    };
    return new ClockHistory(store, clock, uptime, stored === undefined ? fresh : JSON.parse(stored));
  }

  /** The latest time that has surely come. It is the clock's time, unless that has leapt forward in the last day. */
  confirmedNow(): number {
    const history = this.#history;
    const [now, uptime] = [this.#clock(), this.#uptime()];
    const elapsedMs = uptime - this.#countedAt;
    this.#countedAt = uptime;
    history.latest = Math.max(history.latest, now);
    history.confirmed += elapsedMs;
    const { trial } = history;
    history.trial = trial
      ? { time: Math.min(trial.time + elapsedMs, now), ranMs: trial.ranMs + elapsedMs }
      : { time: now, ranMs: 0 };
    if (history.trial.ranMs >= TRIAL_MS)
      Object.assign(history, { confirmed: history.trial.time, trial: undefined });
    if (now <= history.confirmed + BELIEVED_GAP_MS)
      Object.assign(history, { confirmed: now, trial: undefined });
    history.surelyPassed = Math.max(history.surelyPassed, history.confirmed);
    return Math.floor(history.confirmed);
  }

  get surelyPassed(): number {
    return this.#history.surelyPassed;
  }

  /** Whether the clock is behind a time that had been confirmed, so that it is the new reading that is wrong. */
  get isSlow(): boolean {
    return this.#clock() < this.#history.surelyPassed - HARMLESS_STEP_BACK_MS;
  }

  /** Whether the clock has gone back, and what was done by its earlier readings has yet to be put right. */
  get hasGoneBack(): boolean {
    return this.#clock() < this.#history.latest - HARMLESS_STEP_BACK_MS;
  }

  /** SequenceIds never go back, so rows with stamps up to this time may have arrived much earlier. */
  get wasAheadUntil(): number {
    return this.#history.wasAheadUntil;
  }

  async notePutRight(): Promise<void> {
    this.#history.wasAheadUntil = Math.max(this.#history.wasAheadUntil, this.#history.latest);
    this.#history.latest = this.#clock();
    await this.saveIfDue();
  }

  async saveIfDue(): Promise<void> {
    this.confirmedNow();
    const { latest } = this.#history;
    if (Math.abs(latest - this.#savedAt) < SAVE_INTERVAL_MS) return;
    await this.#store.write([{ ...HISTORY_ROW, value: JSON.stringify(this.#history) }]);
    this.#savedAt = latest;
  }
}
