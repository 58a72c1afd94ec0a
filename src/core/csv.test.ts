import { expect, test } from "vitest";
import { csvRowOf } from "./csv.ts";

test.each([
  ["=1+1", "'=1+1"],
  [-5, "-5"],
  ["a-b; c", '"a-b; c"'],
  ["x;=1+1;y", `"x;'=1+1;y"`],
  ["x\t @a\r\n-b", `"x\t' @a\r\n'-b"`],
  ['x;"=1+1"', `"x;'""=1+1"""`],
  [["x;+1"], `"[""x;'+1""]"`],
])("the cell %j holds no formula, whatever a spreadsheet splits on", (value, cell) => {
  expect(csvRowOf([value])).toBe(`${cell}\n`);
});
