// The text of an export, in chunks.
import { csvRowOf } from "../../core/csv.ts";
import { EntityBuilding } from "../../core/errors.ts";
import { TooCostly } from "../../core/expression/budget.ts";
import { field, type JsonObject } from "../../core/json.ts";
import type { ExportHeader, ExportTrailer } from "../../engine/engine.ts";
import { shouldYield, yieldToOthers } from "../../util/scheduler.ts";
import { isAbandoned, rethrowForCaller } from "./answering.ts";

const CHUNK_CHARACTERS = 64 * 2 ** 10;

export async function* jsonLinesOf<Item>(
  header: ExportHeader,
  pages: AsyncIterable<Item[]>,
  recordOf: (item: Item) => object,
): AsyncGenerator<string> {
  yield lineOf(header);
  const trailer: ExportTrailer = { rows: 0 };
  try {
    for await (const page of pages) {
      // A small audience can have many empty pages. A blank line keeps proxies from timing out, and the write
      // fails if the reader has gone.
      if (page.length === 0) yield "\n";
      yield* chunksOf(page, (item) => lineOf(recordOf(item)));
      trailer.rows += page.length;
    }
    yield lineOf(trailer);
  } catch (error) {
    if (error instanceof TooCostly || error instanceof EntityBuilding)
      yield lineOf({ problem: error.message });
    else if (!isAbandoned(error)) throw error;
  }
}

/** A CSV has no trailer, so a failure breaks the connection. An empty page sends nothing, since a blank line is a row. */
export async function* csvOf(names: string[], pages: AsyncIterable<JsonObject[]>): AsyncGenerator<string> {
  yield csvRowOf(names);
  try {
    for await (const rows of pages)
      yield* chunksOf(rows, (row) => csvRowOf(names.map((name) => field(row, name))));
  } catch (error) {
    rethrowForCaller(error);
  }
}

async function* chunksOf<Item>(items: Item[], textOf: (item: Item) => string): AsyncGenerator<string> {
  let chunk = "";
  for (const item of items) {
    if (shouldYield()) await yieldToOthers();
    chunk += textOf(item);
    if (chunk.length < CHUNK_CHARACTERS) continue;
    yield chunk;
    chunk = "";
  }
  if (chunk) yield chunk;
}

function lineOf(content: object): string {
  return `${JSON.stringify(content)}\n`;
}
