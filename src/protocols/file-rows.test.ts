import { expect, test } from "vitest";
import { LAST_POSITION, sortKeyOf } from "../core/sort-key.ts";
import { encodeFileRow, fileArrivals } from "./file-rows.ts";

const message = { type: "track", event: "Paid", userId: "ann" };
const arrivalsIn = (body: string) => fileArrivals(body, "segment", Date.UTC(2026, 0), undefined);

test("a batch's events keep their row, and take a position each", () => {
  const [bad, ...batch] = arrivalsIn(
    encodeFileRow(6, "a", "{oops") + encodeFileRow(7, "b", JSON.stringify({ batch: [message, message] })),
  );
  expect(bad.read).toThrow("not JSON");
  expect(
    batch.map(({ row, position, read }) => [row, position, read().contentId(), read().isHistory]),
  ).toEqual([
    [1, 7, "b-0", true],
    [1, 8, "b-1", true],
  ]);
});

test("a body in another form is refused", () => {
  expect(() => arrivalsIn(JSON.stringify(message))).toThrow("Line 1 is not a position");
  expect(() => arrivalsIn(encodeFileRow(LAST_POSITION + 1, "a", "{}"))).toThrow("Line 1");
});

test("positions keep their order in a file of any length, whatever the ids", () => {
  const positions = [0, 35, 36, 1_632_959, 1_632_960, 1_679_615, 1_679_616, 60_466_176, LAST_POSITION];
  const orders = positions.map((position, index) => sortKeyOf(1, position, String(9 - index), "tie"));
  expect(orders.toSorted()).toEqual(orders);
});
