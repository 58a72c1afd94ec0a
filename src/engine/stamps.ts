import { sortableNumber } from "../core/order.ts";
import { getOne, type Mutation, type RowKey, type Store } from "../core/store.ts";

/** When a row arrived, as text that sorts in that order. The empty text is before every stamp. */
export type Stamp = string;

export type Clock = () => number;

const STAMP_DIGITS = 11;
const LATEST_ROW: RowKey = { table: "meta", partition: "installation", key: "stamp" };

/** Microseconds that never go back, whatever the clock does: a rollup ignores rows behind its watermark. */
export class Stamps {
  readonly #clock: Clock;
  #latest: number;

  private constructor(clock: Clock, latest: number) {
    this.#clock = clock;
    this.#latest = latest;
  }

  static async open(store: Store, clock: Clock): Promise<Stamps> {
    return new Stamps(clock, Number((await getOne(store, LATEST_ROW)) ?? 0));
  }

  next(): Stamp {
    this.#latest = Math.max(this.#latest + 1, this.#clock() * 1000);
    return sortableNumber(this.#latest, STAMP_DIGITS);
  }

  /** To be written with the rows that carry the stamps. */
  record(): Mutation {
    return { ...LATEST_ROW, value: String(this.#latest) };
  }
}
