import { expect, test } from "vitest";
import { Numbers } from "./numbers.ts";
import { numeralOf } from "./written-number.ts";

/** The values of the first column. */
function read(columns: string[][], delimiter = ",", chosen = undefined) {
  const numbers = new Numbers();
  for (const [index, cells] of columns.entries())
    for (const [row, text] of cells.entries()) numbers.survey(index, text, numeralOf(text), row + 2);
  numbers.settle("orders.csv", delimiter, chosen);
  return columns[0].map((text) => (numeralOf(text) ? numbers.valueIn(0, text, numeralOf(text)) : text));
}

test.each([
  "1234.50",
  "1.2345E+03",
  "１２３４．５",
  "1234,5",
  "1,234.50",
  "1.234,50",
  "1 234,50",
  "1'234.50",
  "$1,234.50",
  "1.234,50\u00a0€",
])("%s is 1234.5", (text) => expect(read([[text]])).toEqual([1234.5]));

test("signs and bare fractions", () => {
  expect(read([["-3", "−3.5", "(3.50)", "3-", ".5", "0.125"]])).toEqual([-3, -3.5, -3.5, -3, 0.5, 0.125]);
});

test.each([
  "007",
  "12345678901234567890",
  "1.2.3",
  "10.0.0.1",
  "555 123 456",
  "+4930123",
  "1e5",
  "85123A",
  "-",
  ".",
  "$",
])("%s is text", (text) => expect(numeralOf(text)).toBeUndefined());

test("a column of codes stays text, and amounts among other cells can still be summed", () => {
  expect(read([["00123", "10115", "1.10"]])).toEqual(["00123", "10115", "1.10"]);
  expect(read([["12,50", "n/a", "3"]], ";")).toEqual(["12.5", "n/a", "3"]);
  expect(read([["red", "blue", "1,234"]])).toEqual(["red", "blue", "1,234"]);
});

test("1.234 is settled by its column, then by the file, and else refused", () => {
  expect(read([["1.234", "2,5"], ["2.5"]], ";")).toEqual([1234, 2.5]);
  expect(read([["1.234"], ["2.5"]], ";")).toEqual([1.234]);
  expect(read([["1.234"]])).toEqual([1.234]);
  expect(read([["1,234"]], ",", "comma")).toEqual([1.234]);
  expect(() => read([["1.234"]], ";")).toThrow(/"1.234" on line 2 .* --decimal/);
  expect(() => read([["7", "1,234"]])).toThrow(/"1,234" on line 3/);
});
