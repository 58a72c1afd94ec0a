import { getOne, type RowKey, type Store } from "../../core/store.ts";

const CLOCK_ROW: RowKey = { table: "meta", partition: "installation", key: "clock" };

/** What is kept of the clock's readings across restarts. `ClockHistory` explains how they are used. */
export interface ClockReadings {
  /** The latest reading of the clock. */
  latest: number;
  /** The latest time that is now believed to have come. */
  confirmed: number;
  /** The latest time that has ever been confirmed. A clock that says less is slow. */
  surelyPassed: number;
  /** A reading that is waiting to be confirmed. Servers have run for `ranMs` since, and `time` includes that. */
  trial?: { time: number; ranMs: number } | undefined;
  /** The latest reading that the clock has ever gone back from. */
  wasAheadUntil: number;
}

export class ClockRecord {
  readonly #store: Store;

  constructor(store: Store) {
    this.#store = store;
  }

  async read(): Promise<ClockReadings | undefined> {
    const stored = await getOne(this.#store, CLOCK_ROW);
    return stored === undefined ? undefined : JSON.parse(stored);
  }

  save(readings: ClockReadings): Promise<void> {
    return this.#store.write([{ ...CLOCK_ROW, value: JSON.stringify(readings) }]);
  }
}
