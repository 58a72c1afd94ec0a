import { sortableNumber } from "../../core/sort-key.ts";
import { getOne, type Mutation, type RowKey, type Store } from "../../core/store.ts";

/** Says when a row was written, as text that sorts in that order. The empty text sorts before every sequence id. */
export type SequenceId = string;

export type Clock = () => number;

const TIME_DIGITS = 11;
const WRITER_DIGITS = 8;
const SUBSEQUENT_DIGITS = 5;
const LATEST_ROW: RowKey = { table: "meta", partition: "installation", key: "stamp" };

/** A bound that sorts before every sequence id made at `time`, and after every earlier one. */
export function sequenceIdAt(time: number): SequenceId {
  return sortableNumber(Math.max(Math.floor(time), 0) * 1000, TIME_DIGITS);
}

/** The sequence id of a further row that a commit adds to one log. It sorts after the commit's, and before any later one. */
export function subsequentId(commit: SequenceId, index: number): SequenceId {
  return commit + sortableNumber(index, SUBSEQUENT_DIGITS);
}

/** A bound that sorts after every row of a commit, and before any later commit. */
export function endOf(commit: SequenceId): SequenceId {
  return `${commit}~`;
}

/** A bound that sorts before a sequence id, and after the rows of every commit of an earlier microsecond. */
export function sequenceIdJustBefore(sequenceId: SequenceId): SequenceId {
  return endOf(sortableNumber(Number.parseInt(sequenceId.slice(0, TIME_DIGITS), 36) - 1, TIME_DIGITS));
}

/** Moves a bound back by some time. */
export function movedBack(bound: SequenceId, ms: number): SequenceId {
  return ms === 0 || bound === "" ? bound : sequenceIdAt(timeOfSequenceId(bound) - ms);
}

export function timeOfSequenceId(sequenceId: SequenceId): number {
  return Math.floor(Number.parseInt(sequenceId.slice(0, TIME_DIGITS), 36) / 1000);
}

/** A row key that sorts in the opposite order to the sequence id. */
export function newestFirst(sequenceId: SequenceId): string {
  return sequenceId.replace(/./g, (digit) => (35 - Number.parseInt(digit, 36)).toString(36));
}

/**
 * Makes sequence ids from the time in microseconds. They never go back, whatever the clock does, because a rollup
 * would ignore a row that was written behind its watermark.
 */
export class SequenceIds {
  /** A name for this run of this server, with which its sequence ids end. It is empty for a single server. */
  readonly writer: string;
  readonly #clock: Clock;
  #latest: number;

  private constructor(clock: Clock, latest: number, writer: string) {
    this.#clock = clock;
    this.#latest = latest;
    this.writer = writer;
  }

  /** For a store's only writer. It goes on after the last sequence id that `record` saved. */
  static async resume(store: Store, clock: Clock): Promise<SequenceIds> {
    return new SequenceIds(clock, Number((await getOne(store, LATEST_ROW)) ?? 0), "");
  }

  /** For one writer among several. A random name keeps its sequence ids apart from theirs. */
  static forNewWriter(clock: Clock): SequenceIds {
    const name = sortableNumber(Math.floor(Math.random() * 36 ** WRITER_DIGITS), WRITER_DIGITS);
    return new SequenceIds(clock, 0, name);
  }

  get latestTime(): number {
    return Math.floor(this.#latest / 1000);
  }

  next(): SequenceId {
    this.#latest = Math.max(this.#latest + 1, this.#clock() * 1000);
    return sortableNumber(this.#latest, TIME_DIGITS) + this.writer;
  }

  /** A mutation that saves the latest sequence id, to be written with the rows that use it. */
  record(): Mutation {
    return { ...LATEST_ROW, value: String(this.#latest) };
  }
}
