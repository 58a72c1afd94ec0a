import { extname } from "node:path";
import { type Command, Option } from "commander";
import { csvRowOf } from "../../core/csv.ts";
import { UserError } from "../../core/errors.ts";
import type { Json } from "../../core/json.ts";
import type { Column } from "./columns.ts";
import type { Lines } from "./download.ts";
import { type Content, GZIP_NAME } from "./output.ts";

const FORMATS = ["jsonl", "csv", "parquet"] as const;
const OTHER_FORMAT = /^(?:zip|zst|bz2|xz|7z|tar|tgz|xlsx?|tsv)$/;
export type Format = (typeof FORMATS)[number];

export interface OutputOptions {
  format?: Format | undefined;
  out?: string;
}

export function withOutputOptions(command: Command, moreFormats: string[] = []): Command {
  return command
    .addOption(
      new Option("--format <format>", "by default, as --out ends, or else jsonl").choices([
        ...FORMATS,
        ...moreFormats,
      ]),
    )
    .option("--out <file>", "write here, and not to standard output; gzipped if it ends in .gz");
}

/** Throws `UserError` unless the format can be written to that place. */
export function formatOf({ format: chosen, out }: OutputOptions): Format {
  if (out === "") throw new UserError("--out is empty.");
  const format = chosen ?? formatOfFile(out ?? "");
  if (format === "parquet" && out === undefined && process.stdout.isTTY)
    throw new UserError("Parquet is not text, so it is not written to a terminal. Give a file with --out.");
  return format;
}

export async function encode(format: Format, columns: Column[], lines: Lines): Promise<Content> {
  if (format === "parquet") return (await import("./parquet.ts")).parquetOf(columns, lines);
  return format === "csv" ? csvOf(columns, lines) : jsonLinesOf(lines);
}

function formatOfFile(file: string): Format {
  const ending = extname(file.replace(GZIP_NAME, "")).slice(1).toLowerCase();
  if (OTHER_FORMAT.test(ending))
    throw new UserError(
      `An export cannot be a .${ending} file. End --out in .jsonl, .csv or .parquet, and add .gz to compress it.`,
    );
  return FORMATS.find((name) => name === ending) ?? "jsonl";
}

async function* jsonLinesOf(lines: Lines): Content {
  for await (const some of lines) yield `${some.join("\n")}\n`;
}

async function* csvOf(columns: Column[], lines: Lines): Content {
  yield csvRowOf(columns.map(({ name }) => name));
  for await (const some of lines) {
    const records: Json[] = some.map((line) => JSON.parse(line));
    yield records.map((record) => csvRowOf(columns.map(({ read }) => read(record)))).join("");
  }
}
