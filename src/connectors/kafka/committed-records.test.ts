import { IS_CONTROL, IS_TRANSACTIONAL } from "@platformatic/kafka";
import { expect, test } from "vitest";
import { committedRecords } from "./committed-records.ts";

/** A letter is a record, and a space is one that compaction removed. */
function batch(firstOffset: number, letters: string, producerId = -1n, attributes = IS_TRANSACTIONAL) {
  const records = [...letters].flatMap((letter, offsetDelta) =>
    letter === " " ? [] : [{ offsetDelta, timestampDelta: BigInt(offsetDelta), value: Buffer.from(letter) }],
  );
  return {
    firstOffset: BigInt(firstOffset),
    lastOffsetDelta: letters.length - 1,
    firstTimestamp: 1000n,
    maxTimestamp: 5000n,
    producerId,
    attributes,
    records,
  };
}

const marker = (offset: number, producerId: bigint) =>
  batch(offset, "!", producerId, IS_TRANSACTIONAL | IS_CONTROL);

function read(records, aborted: [bigint, bigint][], offset = 0n) {
  const abortedTransactions = aborted.map(([producerId, firstOffset]) => ({ producerId, firstOffset }));
  const entries = committedRecords({ records, abortedTransactions }, offset);
  return [entries.map(({ value }) => value ?? "").join(""), entries.at(-1)?.nextOffset];
}

test("reading begins within a batch, and passes the gap at its end", () => {
  expect(read([batch(10, "abc  ", -1n, 0)], [], 11n)).toEqual(["bc", 15n]);
});

test("only the aborted transactions of a producer are left out", () => {
  const records = [
    ...[batch(0, "x", 1n), batch(1, "a", 2n), marker(2, 1n), marker(3, 2n)],
    ...[batch(4, "b", 1n), marker(5, 1n), batch(6, "y", 1n), marker(7, 1n)],
  ];
  expect(
    read(records, [
      [1n, 6n],
      [1n, 0n],
    ]),
  ).toEqual(["ab", 8n]);
});

test("an aborted transaction is left out though its start and its marker are in other fetches", () => {
  expect(read([batch(5, "xy", 1n)], [[1n, 2n]], 5n)).toEqual(["", 7n]);
});

test("a record has its producer's timestamp, or the broker's, or none", () => {
  const undated = { ...batch(4, "e", -1n, 0), firstTimestamp: -1n };
  const records = [batch(0, "ab", -1n, 0), batch(2, "cd", -1n, 0b1000), undated];
  const entries = committedRecords({ records, abortedTransactions: [] }, 0n);
  expect(entries.map(({ timestamp }) => timestamp)).toEqual([1000, 1001, 5000, 5000, undefined]);
});
