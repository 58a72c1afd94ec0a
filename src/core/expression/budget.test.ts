import { expect, test } from "vitest";
import { Calendar } from "../calendar.ts";
import { Budget, TooCostly } from "./budget.ts";
import { compileExpression } from "./compile.ts";
import { eventNames } from "./event-names.ts";

const numbers = (length: number) => Array.from({ length }, (_, index) => index);
const properties = {
  text: "1".repeat(50_000),
  list: numbers(20_000),
  map: Object.fromEntries(numbers(5000).map((key) => [`k${key}`, key])),
  few: numbers(50),
};
const names = eventNames(new Calendar("UTC", "monday"));
const compiled = (text: string) => () => compileExpression(text, names).run({ event: { properties } });
const bounded = (text: string) => new Budget(200_000).bound(compiled(text));

test.each([
  `[1]${".map(a, [a, a])".repeat(26)}`,
  `[1]${'.map(a, {"x": a, "y": a})'.repeat(26)}`,
  "properties.few.map(a, properties.text)",
  `[[properties.text]]${".map(a, a + a)".repeat(8)}`,
  'properties.text.matches("(1?){500}2")',
])("%s is too costly", (text) => {
  expect(bounded(text)).toThrow(TooCostly);
});

test.each([
  "size(properties.text)",
  'properties.text.matches("2")',
  "-1 in properties.list",
  "a + a in properties.list",
  "properties.list == properties.list",
  'properties.text < "2"',
  "properties.text * 2",
  "properties.list[properties.text]",
  "properties.map.exists(key, true)",
  "time > properties.text",
])("%s fits the budget once, and in a loop only where there is no budget", (text) => {
  const body = `a, [${text}] == []`;
  expect(bounded(`[-1].filter(${body})`)()).toEqual([]);
  expect(bounded(`properties.few.map(a, -1).filter(${body})`)).toThrow(TooCostly);
  expect(compiled(`properties.few.filter(${body})`)()).toEqual([]);
});
