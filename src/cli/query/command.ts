import { type Command, InvalidArgumentError } from "commander";
import type { Answers } from "../../api/answers.ts";
import { field, type JsonObject } from "../../core/json.ts";
import { withId } from "../export/columns.ts";
import { encode, type Format, formatOf, withOutputOptions } from "../export/formats.ts";
import { type Content, writeOut } from "../export/output.ts";
import { type Remote, withRemoteOptions } from "../remote.ts";
import { count } from "../terminal.ts";
import { askEveryone } from "./ask.ts";
import { type QuestionOptions, questionOf, withQuestionOptions } from "./question.ts";
import { tableOf } from "./table.ts";

/** `table` is for a person to read, and `json` is the API's whole answer. */
const OWN_FORMATS = ["table", "json"] as const;

interface QueryOptions extends Remote, QuestionOptions {
  sort?: string;
  limit?: number;
  percentiles?: number[];
  format?: Format | (typeof OWN_FORMATS)[number];
  out?: string;
}

export function addQueryCommand(program: Command): void {
  const command = program
    .command("query")
    .description("count and list the profiles or entities that match, on a running server");
  withOutputOptions(withQuestionOptions(withRemoteOptions(command)), [...OWN_FORMATS])
    .option("--sort <column>", "a selected column; --sort=-column for descending")
    .option("--limit <rows>", "how many rows to give, up to 10,000 (default: 100)", parseLimit)
    .option(
      "--percentiles <list>",
      "also give these percentiles of each column, such as 20,40,60,80",
      parsePercentiles,
    )
    .action(runQuery);
}

async function runQuery(options: QueryOptions): Promise<void> {
  const { sort, limit, percentiles, out } = options;
  const wanted = options.format ?? (out === undefined && process.stdout.isTTY ? "table" : undefined);
  const format = wanted === "table" || wanted === "json" ? wanted : formatOf({ ...options, format: wanted });
  const body = { ...questionOf(options), sort, limit, percentiles };
  const { answer, columns: chosen } = await askEveryone<Answers["Query"]>(options, "/api/query", body);
  const { rows } = answer;
  if (format === "json") return writeOut(linesOf([JSON.stringify(answer)]), out);

  const columns = withId(chosen);
  const summary = [
    ...(percentiles ? [percentileTable(percentiles, answer.percentiles ?? {})] : []),
    countLine(answer),
  ];
  if (format === "table") {
    const table = tableOf(
      columns.map(({ name }) => name),
      rows.map((row) => columns.map(({ read }) => read(row))),
    );
    return writeOut(linesOf(rows.length > 0 ? [table, ...summary] : summary), out);
  }
  await writeOut(
    await encode(format, columns, rows.length > 0 ? [rows.map((row) => JSON.stringify(row))] : []),
    out,
  );
  console.error(summary.join("\n\n"));
}

async function* linesOf(paragraphs: string[]): Content {
  yield `${paragraphs.join("\n\n")}\n`;
}

function countLine({ count: matches, rows, entity }: Answers["Query"]): string {
  const given =
    rows.length > 0 && rows.length < matches ? `, of which these are the first ${count(rows.length)}` : "";
  const [one, many] = entity === undefined ? ["profile", "profiles"] : ["entity", "entities"];
  return `${count(matches)} ${matches === 1 ? `${one} matches` : `${many} match`}${given}.`;
}

function percentileTable(percentages: number[], byColumn: Record<string, JsonObject>): string {
  return tableOf(
    ["percentile", ...Object.keys(byColumn)],
    percentages.map((each) => [each, ...Object.values(byColumn).map((values) => field(values, `${each}`))]),
  );
}

function parseLimit(text: string): number {
  if (/^\d+$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Write a whole number from 0 to 10000.");
}

function parsePercentiles(text: string): number[] {
  const parts = text.split(",");
  if (parts.every((part) => /^\s*\d+(?:\.\d+)?\s*$/.test(part))) return parts.map(Number);
  throw new InvalidArgumentError("Write numbers from 0 to 100 with commas between, such as 20,40,60,80.");
}
