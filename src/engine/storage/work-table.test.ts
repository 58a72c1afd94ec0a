import { expect, test } from "vitest";
import { WorkRow, workRow } from "./work-table.ts";

// A store that is upgraded may still hold entries in these forms.
const items = [
  { key: "a", weight: 2, marks: 5 },
  { key: "a", weight: 0, marks: 8, detail: "b" },
];
const linking = [{ identifiers: ["user_id:ann"], encoded: "[]", marks: 5, time: 1, datedAt: 1 }];

test.each([
  ["an entry", { sequenceId: "s", items }, '[["a",2,5],["a",0,8,"b"]]'],
  [
    "an announcement",
    { sequenceId: "s", items, linking },
    `{"touched":[["a",2,5],["a",0,8,"b"]],"linking":${JSON.stringify(linking)}}`,
  ],
  [
    "an announcement with no links",
    { sequenceId: "s", items, linking: [] },
    '{"touched":[["a",2,5],["a",0,8,"b"]],"linking":[]}',
  ],
])("%s keeps its stored form", (_, entry, value) => {
  expect(workRow(3, entry)).toEqual({ table: "work", partition: "3", key: "s", value });
  expect(new WorkRow({ key: "s", value }).entry()).toEqual(entry);
});
