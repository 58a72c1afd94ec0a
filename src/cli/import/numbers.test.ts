import { expect, test } from "vitest";
import { Numbers } from "./numbers.ts";
import { numeralOf } from "./written-number.ts";

function survey(columns: string[][], delimiter = ",", chosen = undefined) {
  const numbers = new Numbers();
  for (const [index, cells] of columns.entries())
    for (const [row, text] of cells.entries()) numbers.survey(index, text, numeralOf(text), row + 2);
  numbers.settle("orders.csv", delimiter, chosen);
  return numbers;
}

/** The values of the first column. */
function read(columns: string[][], delimiter = ",", chosen = undefined) {
  const numbers = survey(columns, delimiter, chosen);
  return columns[0].map((text) => numbers.valueIn(0, text, numeralOf(text)));
}

const warnings = (cells: string[]) => [...survey([cells]).warnings(["total"])].join("\n");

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
  ...[
    "1234,50 EUR",
    "USD 1,234.50",
    "R$ 1.234,50",
    "$   1,234.50",
    "1 234,50 zł",
    "kr. 1.234,50",
    "+1234.50",
  ],
])("%s is 1234.5", (text) => expect(read([[text]])).toEqual([1234.5]));

test.each([
  ["$(5.00)", -5],
  ["($5.00)", -5],
  ["(5,00) €", -5],
  ["-R$ 5,00", -5],
  ["$-", 0],
  ["-   €", 0],
  ["CHF -", 0],
  ["12,-", 12],
  ["1200円", 1200],
  ["12EUR", 12],
  ["Rs1200", 1200],
  ["1 234", 1234],
])("%s is %d", (text, number) => expect(read([[text]])).toEqual([number]));

test("signs and bare fractions", () => {
  expect(read([["-3", "−3.5", "(3.50)", "3-", ".5", "0.125"]])).toEqual([-3, -3.5, -3.5, -3, 0.5, 0.125]);
});

test.each([
  "007",
  "12345678901234567890",
  "1.2.3",
  "10.0.0.1",
  ...["114 55", "555 123 4567", "TOP10", "TOP 10", "12 PCS", "(5", "-5-", "ABC-"],
  "+4930123",
  "1e5",
  "85123A",
  "-",
  ".",
  "$",
])("%s is text", (text) => expect(numeralOf(text)).toBeUndefined());

test("a column of codes stays text, and amounts among other cells can still be summed", () => {
  expect(read([["00123", "10115", "1.10"]])).toEqual(["00123", "10115", "1.10"]);
  expect(read([["12,50", "free", "free"]], ";")).toEqual(["12.5", "free", "free"]);
  expect(read([["red", "blue", "1,234"]])).toEqual(["red", "blue", "1,234"]);
});

test("spaces group the digits of amounts, but phone numbers and postcodes stay text", () => {
  expect(read([["1 234", "12,50"]], ";")).toEqual([1234, 12.5]);
  expect(read([["125 000", "800"]])).toEqual([125_000, 800]);
  for (const codes of [["555 123 456", "601234567"], ["110 001"], ["555 123 456", "112", "+48 601 234 567"]])
    expect(read([codes])).toEqual(codes);
});

test("a placeholder among numbers is a blank", () => {
  expect(read([["12,50", "-", "-"]], ";")).toEqual([12.5, undefined, undefined]);
  expect(read([["$1,200.50", "NULL", "n/a"]])).toEqual([1200.5, undefined, undefined]);
  expect(read([["NA", "DE"]])).toEqual(["NA", "DE"]);
  expect(read([["none"]])).toEqual(["none"]);
});

test("what a sum would miss is told", () => {
  expect(warnings(["1", "ask", "2", "#REF!", "-"])).toMatch(/"total" .* 2 of its cells.* "ask" on line 3/);
  expect(warnings(["125 000"])).toMatch(/stays text, as "125 000" on line 2/);
  expect(warnings(["5 EUR", "5 USD"])).toMatch(/mixes EUR and USD/);
  expect(warnings(["01234", "10115", "NULL"]) + warnings(["red", "blue", "1"])).toBe("");
});

test("another column cannot overrule the separator's usual decimal mark", () => {
  expect(() =>
    read([
      ["1,200", "800"],
      ["38,40", "42"],
    ]),
  ).toThrow(/"1,200" on line 2 .* --decimal/);
  expect(() => read([["1.200"], ["2.5"]], ";")).toThrow(/--decimal/);
});

test("1.234 is settled by its column, then by the file, and else refused", () => {
  expect(read([["1.234", "2,5"], ["2.5"]], ";")).toEqual([1234, 2.5]);
  expect(read([["1.234"], ["2,5"]], ";")).toEqual([1234]);
  expect(read([["1,234"], ["2.5"]])).toEqual([1234]);
  expect(read([["1.234"]])).toEqual([1.234]);
  expect(read([["1,234"]], ",", "comma")).toEqual([1.234]);
  expect(() => read([["1.234"]], ";")).toThrow(/"1.234" on line 2 .* --decimal/);
  expect(() => read([["7", "1,234"]])).toThrow(/"1,234" on line 3/);
});
