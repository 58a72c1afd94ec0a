import { quote, suggest, UserError } from "../../core/errors.ts";
import { compareText, field, type Json } from "../../core/json.ts";
import type { TrainingRow } from "../../engine/engine.ts";
import { groupsWeighing } from "../../util/groups.ts";
import { Reorderer } from "../../util/reorderer.ts";
import { Input } from "../import/input.ts";
import { Progress } from "../import/progress.ts";
import type { BadRow } from "../import/source.ts";
import type { Remote } from "../remote.ts";
import { count, printable } from "../terminal.ts";
import { columnsOf } from "./columns.ts";
import { type Download, openDownload } from "./download.ts";
import { encode, type Format } from "./formats.ts";
import { writeOut } from "./output.ts";
import { type FileRow, RowsFile, type RowsOptions } from "./rows-file.ts";

/** This many rows are sorted by their identifiers before they are sent, so that a person's rows mostly share a request. */
const BLOCK_ROWS = 100_000;
const BLOCK_CHARACTERS = 16 * 2 ** 20;
/** Of the finished rows that wait to be written in the file's order. */
const HELD_CHARACTERS = 128 * 2 ** 20;
const REQUEST_CHARACTERS = 64 * 2 ** 10;
/** What a row's time and punctuation add to a request. */
const ROW_CHARACTERS = 50;
const WRITTEN_CHARACTERS = 2 ** 20;
const SHOWN_BAD_ROWS = 10;

interface Options extends Remote, RowsOptions {
  rows: string;
  encoding?: string;
  out?: string;
}

/** Writes each row of a file with its person's attributes as of its time. `asked` has the definitions and columns. */
export async function exportTrainingRows(options: Options, asked: object, format: Format): Promise<void> {
  const input = await Input.open(options.rows, options.encoding ?? "utf-8");
  const ask = (rows: FileRow[]): Promise<Download> =>
    openDownload(options, "/api/export/rows", {
      ...asked,
      rows: rows.map(({ identifiers, at }) => ({ identifiers, at })),
    });
  const empty = await ask([]);
  empty.close();
  const { columns: chosen = [], timezone = "UTC", identifierTypes = [] } = empty.header;
  for (const { type } of options.id)
    if (!identifierTypes.includes(type))
      throw new UserError(
        `The server has no identifier type ${quote(type)}. ${suggest(type, identifierTypes)}`,
      );
  const file = await RowsFile.open(input, options, timezone).catch((error) => {
    throw error instanceof UserError ? new UserError(printable(error.message)) : error;
  });

  const columns = file.columns();
  for (const { name: wanted, type } of [{ name: "profileId", type: "text" } as const, ...chosen]) {
    let name = wanted;
    while (columns.some((other) => other.name.toLowerCase() === name.toLowerCase()))
      name = `attributes.${name}`;
    columns.push({ name, type });
  }
  const counts = { written: 0, unmatched: 0, bad: 0 };
  const progress = new Progress();
  const reportBad = ({ line, reason }: BadRow): void => {
    Progress.clear();
    if (++counts.bad <= SHOWN_BAD_ROWS) console.error(`${input.name}, line ${line}: ${printable(reason)}`);
  };
  async function* answersTo(rows: FileRow[]): AsyncGenerator<TrainingRow> {
    const { header, lines, close } = await ask(rows);
    if (JSON.stringify(header.columns) !== JSON.stringify(chosen)) {
      close();
      throw new UserError("The server's attributes were changed during the export. Run it again.");
    }
    for await (const some of lines) for (const line of some) yield JSON.parse(line);
  }
  const lineOf = (row: FileRow, { id, values }: TrainingRow): string => {
    const cells: Json[] = [...row.values, id, ...chosen.map(({ name }) => field(values, name))];
    return JSON.stringify(Object.fromEntries(columns.map(({ name }, at) => [name, cells[at]])));
  };
  async function* linesOf(block: FileRow[]): AsyncGenerator<string[]> {
    const sorted = block
      .map((row, place) => ({ row, place, person: row.identifiers.join() }))
      .sort((a, b) => compareText(a.person, b.person));
    const finished = new Reorderer<{ line: string; isMatched: boolean }>(block.length, HELD_CHARACTERS);
    const isWanted = ({ place }: { place: number }): boolean => finished.wants(place);
    while (!finished.isDone) {
      const wanted = sorted.filter(isWanted);
      let answered = counts.written;
      for (const group of groupsWeighing(
        wanted,
        REQUEST_CHARACTERS,
        ({ person }) => person.length + ROW_CHARACTERS,
      )) {
        const request = group.filter(isWanted);
        if (request.length === 0) continue;
        let index = 0;
        for await (const answer of answersTo(request.map(({ row }) => row))) {
          const { row, place } = request[index++] as (typeof request)[number];
          const line = lineOf(row, answer);
          finished.add(place, { line, isMatched: answer.id !== null }, line.length);
        }
        answered += request.length;
        progress.show("Exporting", answered, answered / file.usableRows);
      }
      const pass = finished.endPass();
      counts.written += pass.length;
      counts.unmatched += pass.filter(({ isMatched }) => !isMatched).length;
      yield* groupsWeighing(
        pass.map(({ line }) => line),
        WRITTEN_CHARACTERS,
        ({ length }) => length,
      );
    }
  }
  async function* lines(): AsyncGenerator<string[]> {
    for await (const block of blocksOf(file, reportBad)) yield* linesOf(block);
  }
  await writeOut(await encode(format, columnsOf(columns), lines()), options.out).finally(Progress.clear);

  for (const warning of file.warnings()) console.error(`${input.name}: ${printable(warning)}`);
  console.error(
    `Wrote ${options.out === undefined ? "" : `${options.out}: `}${count(counts.written)} ${counts.written === 1 ? "row" : "rows"}, ` +
      `${count(counts.unmatched)} with no events by their time. ${count(counts.bad)} left out.`,
  );
}

async function* blocksOf(file: RowsFile, onBad: (row: BadRow) => void): AsyncGenerator<FileRow[]> {
  const block: FileRow[] = [];
  let characters = 0;
  for await (const rows of file.rows()) {
    for (const row of rows) {
      if ("reason" in row) {
        onBad(row);
        continue;
      }
      characters += JSON.stringify(row.values).length;
      if (block.push(row) < BLOCK_ROWS && characters < BLOCK_CHARACTERS) continue;
      characters = 0;
      yield block.splice(0);
    }
  }
  yield block;
}
