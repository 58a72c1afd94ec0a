import { DAY_MS } from "../../core/retention.ts";
import type { Store } from "../../core/store.ts";
import type { ClockReadings } from "../storage/clock-record.ts";
import { ClockRecord } from "../storage/clock-record.ts";
import type { Clock } from "../storage/sequence-ids.ts";

/** A gap of up to this length, as a quick restart leaves, is believed at once. */
const BELIEVED_GAP_MS = 300_000;
/** A longer gap is believed once servers have run for this long without the clock going back. */
export const TRIAL_MS = DAY_MS;
/** NTP makes corrections of this size in the ordinary way. */
const HARMLESS_STEP_BACK_MS = 2000;
const SAVE_INTERVAL_MS = 60_000;

interface Clocks {
  clock: Clock;
  /** It counts milliseconds from any start, and never jumps. */
  uptime: Clock;
  /** The time of the last sequence id. It stands in for the latest reading in a store that has no history yet. */
  lastWriteTime: number;
}

/**
 * What the clock has said, kept across restarts. Time that passed while no server ran cannot be told from a clock that
 * is wrong. So nothing is deleted for its age until that time has been confirmed.
 */
export class ClockHistory {
  readonly #record: ClockRecord;
  readonly #clock: Clock;
  readonly #uptime: Clock;
  readonly #history: ClockReadings;
  #countedAt: number;
  #savedAt = 0;

  private constructor(record: ClockRecord, clock: Clock, uptime: Clock, history: ClockReadings) {
    this.#record = record;
    this.#clock = clock;
    this.#uptime = uptime;
    this.#history = history;
    this.#countedAt = uptime();
  }

  static async open(store: Store, { clock, uptime, lastWriteTime }: Clocks): Promise<ClockHistory> {
    const record = new ClockRecord(store);
    const stored = await record.read();
    const now = clock();
    const fresh: ClockReadings = {
      latest: Math.max(now, lastWriteTime),
      confirmed: now,
      surelyPassed: now,
      wasAheadUntil: 0,
    };
    return new ClockHistory(record, clock, uptime, stored ?? fresh);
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

  /** Whether the clock is behind a time that had been confirmed, in which case the current reading is the wrong one. */
  get isSlow(): boolean {
    return this.#clock() < this.#history.surelyPassed - HARMLESS_STEP_BACK_MS;
  }

  /** Whether the clock has gone back, and the work done while it was ahead has yet to be put right. */
  get hasGoneBack(): boolean {
    return this.#clock() < this.#history.latest - HARMLESS_STEP_BACK_MS;
  }

  /** Sequence ids never go back, so rows with sequence ids up to this time may have arrived much earlier. */
  get wasAheadUntil(): number {
    return Math.max(this.#history.wasAheadUntil, this.hasGoneBack ? this.#history.latest : 0);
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
    await this.#record.save(this.#history);
    this.#savedAt = latest;
  }
}
