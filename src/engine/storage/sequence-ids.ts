import { sortableNumber } from "../../core/sort-key.ts";
import { getOne, type Mutation, type RowKey, type Store } from "../../core/store.ts";

/** When a row arrived, as text that sorts in that order. The empty text is before every stamp. */
export type SequenceId = string;

export type Clock = () => number;

const TIME_DIGITS = 11;
const WRITER_DIGITS = 8;
const LATEST_ROW: RowKey = { table: "meta", partition: "installation", key: "stamp" };

/** Sorts before every stamp made at `time`, and after every earlier one. */
export function sequenceIdAt(time: number): SequenceId {
  return sortableNumber(Math.max(Math.floor(time), 0) * 1000, TIME_DIGITS);
}

export function timeOfSequenceId(sequenceId: SequenceId): number {
  return Math.floor(Number.parseInt(sequenceId.slice(0, TIME_DIGITS), 36) / 1000);
}

/** A key that sorts the other way. */
export function newestFirst(sequenceId: SequenceId): string {
  return sequenceId.replace(/./g, (digit) => (35 - Number.parseInt(digit, 36)).toString(36));
}

/** Microseconds that never go back, whatever the clock does: a rollup ignores rows behind its watermark. */
export class SequenceIds {
  /** On a shared store, a name for this run of this server. Its stamps end with it. */
  readonly writer: string;
  readonly #clock: Clock;
  #latest: number;

  private constructor(clock: Clock, latest: number, writer: string) {
    this.#clock = clock;
    this.#latest = latest;
    this.writer = writer;
  }

  static async open(store: Store, clock: Clock): Promise<SequenceIds> {
    return store.sharing
      ? new SequenceIds(
          clock,
          0,
          sortableNumber(Math.floor(Math.random() * 36 ** WRITER_DIGITS), WRITER_DIGITS),
        )
      : new SequenceIds(clock, Number((await getOne(store, LATEST_ROW)) ?? 0), "");
  }

  get latestTime(): number {
    return Math.floor(this.#latest / 1000);
  }

  next(): SequenceId {
    this.#latest = Math.max(this.#latest + 1, this.#clock() * 1000);
    return sortableNumber(this.#latest, TIME_DIGITS) + this.writer;
  }

  /** A lone server writes this with the rows that carry the stamps. */
  record(): Mutation {
    return { ...LATEST_ROW, value: String(this.#latest) };
  }
}
