import { quote, suggest, UserError } from "../../core/errors.ts";
import { field, type Json } from "../../core/json.ts";
import type { ExportHeader, TrainingRow } from "../../engine/engine.ts";
import { Input } from "../import/input.ts";
import { Progress } from "../import/progress.ts";
import type { BadRow } from "../import/source.ts";
import type { Remote } from "../remote.ts";
import { count, printable } from "../terminal.ts";
import { columnsOf } from "./columns.ts";
import { openDownload } from "./download.ts";
import { encode, type Format } from "./formats.ts";
import { writeOut } from "./output.ts";
import { type FileRow, RowsFile, type RowsOptions } from "./rows-file.ts";

/** The server reads a person once for each request, so large requests save work. */
const REQUEST_ROWS = 5000;
const REQUEST_CHARACTERS = 2 ** 20;
const SHOWN_BAD_ROWS = 10;

interface Options extends Remote, RowsOptions {
  rows: string;
  encoding?: string;
  out?: string;
}

/** Writes each row of a file with its person's attributes as of its time. `asked` has the definitions and columns. */
export async function exportTrainingRows(options: Options, asked: object, format: Format): Promise<void> {
  const input = await Input.open(options.rows, options.encoding ?? "utf-8");
  const ask = async (rows: FileRow[]): Promise<{ header: ExportHeader; answers: TrainingRow[] }> => {
    const body = { ...asked, rows: rows.map(({ identifiers, at }) => ({ identifiers, at })) };
    const { header, lines } = await openDownload(options, "/api/export/rows", body);
    const answers: TrainingRow[] = [];
    for await (const some of lines) for (const line of some) answers.push(JSON.parse(line));
    return { header, answers };
  };
  const { columns: chosen = [], timezone = "UTC", identifierTypes = [] } = (await ask([])).header;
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
  async function* lines(): AsyncGenerator<string[]> {
    for await (const rows of requestsOf(file, reportBad)) {
      const { header, answers } = await ask(rows);
      if (JSON.stringify(header.columns) !== JSON.stringify(chosen))
        throw new UserError("The server's attributes were changed during the export. Run it again.");
      counts.written += rows.length;
      counts.unmatched += answers.filter(({ id }) => id === null).length;
      progress.show("Exporting", counts.written, input.shareRead);
      yield answers.map(({ id, values }, index) => {
        const cells: Json[] = [
          ...(rows[index] as FileRow).values,
          id,
          ...chosen.map(({ name }) => field(values, name)),
        ];
        return JSON.stringify(Object.fromEntries(columns.map(({ name }, place) => [name, cells[place]])));
      });
    }
  }
  await writeOut(await encode(format, columnsOf(columns), lines()), options.out).finally(Progress.clear);

  for (const warning of file.warnings()) console.error(`${input.name}: ${printable(warning)}`);
  console.error(
    `Wrote ${options.out === undefined ? "" : `${options.out}: `}${count(counts.written)} ${counts.written === 1 ? "row" : "rows"}, ` +
      `${count(counts.unmatched)} with no events by their time. ${count(counts.bad)} left out.`,
  );
}

async function* requestsOf(file: RowsFile, onBad: (row: BadRow) => void): AsyncGenerator<FileRow[]> {
  const request: FileRow[] = [];
  let characters = 0;
  for await (const rows of file.rows()) {
    for (const row of rows) {
      if ("reason" in row) {
        onBad(row);
        continue;
      }
      characters += row.identifiers.join().length;
      if (request.push(row) < REQUEST_ROWS && characters < REQUEST_CHARACTERS) continue;
      characters = 0;
      yield request.splice(0);
    }
  }
  if (request.length > 0) yield request;
}
