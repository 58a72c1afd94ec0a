import { expect, test } from "vitest";
import { Occurrences } from "./occurrences.ts";

function idsOf(rows: { content: string; likeness?: string }[]) {
  const occurrences = new Occurrences();
  for (const { content, likeness = content } of rows) occurrences.note(likeness);
  occurrences.endNoting();
  return rows.map((row) => occurrences.nextId(row));
}

test("a row's id depends only on its content and the identical rows before it", () => {
  const [a, b] = [{ content: "a" }, { content: "b" }];
  const ids = idsOf([a, b, a, a]);
  expect(new Set(ids).size).toBe(4);
  expect(idsOf([b, a, a])).toEqual([ids[1], ids[0], ids[2]]);
  expect(idsOf([a])).toEqual([ids[0]]);
});

test("rows that only looked alike in the survey are not counted together", () => {
  const rows = ["1.5", "15"].map((content) => ({ content, likeness: "1.5" }));
  expect(idsOf(rows)).toEqual(rows.flatMap((row) => idsOf([row])));
});
