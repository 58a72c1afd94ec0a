import { extname } from "node:path";
import { Argument, type Command, Option } from "commander";
import { UserError } from "../../core/errors.ts";
import { type Remote, withRemoteOptions } from "../remote.ts";
import { count } from "../terminal.ts";
import { type Column, EVENT_COLUMNS, profileColumns } from "./columns.ts";
import { csvOf } from "./csv.ts";
import { type Lines, openDownload } from "./download.ts";
import { type Content, GZIP_NAME, writeOut } from "./output.ts";

const FORMATS = ["jsonl", "csv", "parquet"] as const;
const OTHER_FORMAT = /^(?:zip|zst|bz2|xz|7z|tar|tgz|xlsx?|tsv)$/;
type Format = (typeof FORMATS)[number];

interface ExportOptions extends Remote {
  audience?: string;
  at?: string;
  format?: Format;
  out?: string;
}

export function addExportCommand(program: Command): void {
  withRemoteOptions(program.command("export").description("write out a running server's events or profiles"))
    .addArgument(new Argument("<what>").choices(["events", "profiles"]))
    .option("--audience <name>", "only the profiles that are in this audience")
    .option("--at <time>", "the profiles as of this ISO 8601 time")
    .addOption(new Option("--format <format>", "by default, as --out ends, or else jsonl").choices(FORMATS))
    .option("--out <file>", "write here, and not to standard output; gzipped if it ends in .gz")
    .action(runExport);
}

async function runExport(what: "events" | "profiles", options: ExportOptions): Promise<void> {
  const { audience, at, out } = options;
  const format = options.format ?? formatOf(out ?? "");
  if (audience !== undefined && what === "events")
    throw new UserError('An audience is made of profiles. Use --audience with "export profiles".');
  if (at !== undefined && what === "events")
    throw new UserError('--at gives profiles as they were at a time. Use it with "export profiles".');
  if (audience === "" || out === "") throw new UserError(`--${out === "" ? "out" : "audience"} is empty.`);
  if (format === "parquet" && out === undefined && process.stdout.isTTY)
    throw new UserError("Parquet is not text, so it is not written to a terminal. Give a file with --out.");

  const path = audience === undefined ? what : `audiences/${encodeURIComponent(audience)}`;
  const query = at === undefined ? "" : `?${new URLSearchParams({ at })}`;
  const download = await openDownload(options, `/api/export/${path}${query}`);
  try {
    const columns = what === "events" ? EVENT_COLUMNS : profileColumns(download.header);
    await writeOut(await encode(format, columns, download.lines), out);
  } finally {
    download.close();
  }
  if (out !== undefined)
    console.error(
      `Wrote ${out}: ${count(download.rows())} ${download.rows() === 1 ? what.slice(0, -1) : what}.`,
    );
}

function formatOf(file: string): Format {
  const ending = extname(file.replace(GZIP_NAME, "")).slice(1).toLowerCase();
  if (OTHER_FORMAT.test(ending))
    throw new UserError(
      `An export cannot be a .${ending} file. End --out in .jsonl, .csv or .parquet, and add .gz to compress it.`,
    );
  return FORMATS.find((name) => name === ending) ?? "jsonl";
}

async function encode(format: Format, columns: Column[], lines: Lines): Promise<Content> {
  if (format === "parquet") return (await import("./parquet.ts")).parquetOf(columns, lines);
  return format === "csv" ? csvOf(columns, lines) : jsonLinesOf(lines);
}

async function* jsonLinesOf(lines: Lines): Content {
  for await (const some of lines) yield `${some.join("\n")}\n`;
}
