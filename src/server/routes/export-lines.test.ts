import { expect, test } from "vitest";
import { collected } from "../../../test/support/collected.ts";
import { csvOf, jsonLinesOf } from "./export-lines.ts";

async function* onePage() {
  yield Array.from({ length: 100 }, () => ({ text: "x".repeat(10_000) }));
}

test.each([
  ["JSON Lines", () => jsonLinesOf({}, onePage(), (row) => row)],
  ["CSV", () => csvOf(["text"], onePage())],
])("a large page of %s is sent in small chunks", async (_, chunksOf) => {
  const chunks = await collected(chunksOf());
  expect(chunks.join("").match(/x{10000}/g)).toHaveLength(100);
  expect(Math.max(...chunks.map(({ length }) => length))).toBeLessThan(80_000);
});
