import { Argument, type Command, Option } from "commander";
import { UserError } from "../../core/errors.ts";
import type { ExportHeader } from "../../engine/engine.ts";
import { addTime, parseEncoding, parseId, parseZone } from "../import/command.ts";
import { DECIMAL_MARKS } from "../import/written-number.ts";
import { DATE_ORDERS } from "../import/written-time.ts";
import { type QuestionOptions, questionOf, withQuestionOptions } from "../query/question.ts";
import { type Remote, withRemoteOptions } from "../remote.ts";
import { count } from "../terminal.ts";
import {
  type Column,
  EVENT_COLUMNS,
  entityColumns,
  firingColumns,
  profileColumns,
  withId,
} from "./columns.ts";
import { openDownload } from "./download.ts";
import { encode, formatOf, type OutputOptions, withOutputOptions } from "./formats.ts";
import { writeOut } from "./output.ts";
import { personDocument } from "./person.ts";
import type { RowsOptions } from "./rows-file.ts";
import { exportTrainingRows } from "./training-rows.ts";

const KINDS = ["events", "profiles", "entities", "person", "firings"] as const;
type Kind = (typeof KINDS)[number];

const FILE_OPTIONS = ["id", "time", "timezone", "dateOrder", "decimal", "encoding"] as const;

interface ExportOptions extends Remote, OutputOptions, QuestionOptions, Partial<RowsOptions> {
  action?: string;
  rows?: string;
  encoding?: string;
}

export function addExportCommand(program: Command): void {
  const command = program
    .command("export")
    .description(
      "write out a running server's events, profiles, entities or firings, or all about one person",
    )
    .addArgument(new Argument("<what>").choices(KINDS))
    .argument("[ref]", "for a person: type:value, such as user_id:42, or a profile id");
  withOutputOptions(withQuestionOptions(withRemoteOptions(command)))
    .option("--action <name>", "only this action's firings")
    .option("--rows <file>", "a CSV, each of whose rows gets its person's attributes as of its time")
    .option(
      "--id <type=column>",
      "--rows: a column of identifiers, such as user_id=customer; repeatable",
      parseId,
    )
    .option(
      "--time <column>",
      "--rows: the column of times; give it twice for a date and a time of day",
      addTime,
    )
    .option("--timezone <zone>", "--rows: the zone of times that state none, such as UTC", parseZone)
    .addOption(new Option("--date-order <order>", "--rows: how to read 01/02/2026").choices(DATE_ORDERS))
    .addOption(new Option("--decimal <mark>", "--rows: how to read 1,234 and 1.234").choices(DECIMAL_MARKS))
    .option("--encoding <name>", "--rows: the file's encoding (default: utf-8)", parseEncoding)
    .action(runExport);
}

async function runExport(what: Kind, ref: string | undefined, options: ExportOptions): Promise<void> {
  checkOptions(what, ref, options);
  const { rows, id, time, out } = options;
  const format = formatOf(options);
  if (rows !== undefined) {
    if (!id || !time)
      throw new UserError("--rows needs --id and --time, such as: --id user_id=customer --time date");
    return exportTrainingRows({ ...options, rows, id, time }, questionOf(options), format);
  }
  if (what === "person" && format !== "jsonl")
    throw new UserError("A person's export is not a table. Write it to a .json or .jsonl file.");

  const download = await openDownload(options, ...requestFor(what, ref ?? "", options));
  const isDocument = what === "person" && !options.format && !/\.jsonl(?:\.gz)?$/i.test(out ?? "");
  try {
    const { header, lines } = download;
    await writeOut(
      isDocument ? personDocument(lines) : await encode(format, columnsFor(what, header), lines),
      out,
    );
  } finally {
    download.close();
  }
  if (out === undefined) return;
  const [one, many] = download.header.entity ? ["entity", "entities"] : [what.slice(0, -1), what];
  const written = `: ${count(download.rows())} ${download.rows() === 1 ? one : many}`;
  console.error(`Wrote ${out}${what === "person" ? "" : written}.`);
}

function checkOptions(what: Kind, ref: string | undefined, options: ExportOptions): void {
  const refuse = (names: readonly (keyof ExportOptions)[], why: string): void => {
    const given = names.find((name) => options[name] !== undefined);
    if (given)
      throw new UserError(`--${given.replace(/[A-Z]/, (capital) => `-${capital.toLowerCase()}`)} ${why}`);
  };
  if (what === "person" && !ref)
    throw new UserError("Name the person, such as: export person email:ann@example.com");
  if (what !== "person" && ref !== undefined)
    throw new UserError(`Only "export person" takes a name after it.`);
  if (what === "entities") {
    refuse(["rows"], 'is about people. Use it with "export profiles".');
    if (!options.entity && !options.audience?.includes("."))
      throw new UserError("Name the type, such as: export entities --entity company");
  } else refuse(["entity"], 'is only for "export entities".');
  if (what !== "profiles" && what !== "entities")
    refuse(
      ["audience", "at", "where", "select", "define", "rows"],
      'is about profiles. Use it with "export profiles".',
    );
  if (what !== "firings") refuse(["action"], 'is only for "export firings".');
  if (options.rows === undefined) refuse(FILE_OPTIONS, "is only for --rows.");
  else
    refuse(
      ["audience", "at", "where"],
      "does not go with --rows, which gives each row of the file at its own time.",
    );
  if (options.audience === "") throw new UserError("--audience is empty.");
}

function requestFor(what: Kind, ref: string, options: ExportOptions): [path: string, body?: object] {
  const { entity, audience, at, action, where, select, define } = options;
  if (what === "person") return [`/api/export/person/${encodeURIComponent(ref)}`];
  // Expressions need the right to query, and a plain export must work without it.
  if ((where ?? select ?? define) !== undefined) return ["/api/export/query", questionOf(options)];
  const prefix = entity === undefined || audience?.startsWith(`${entity}.`) ? "" : `${entity}.`;
  const all = entity === undefined ? what : `entities/${encodeURIComponent(entity)}`;
  const path = audience === undefined ? all : `audiences/${encodeURIComponent(prefix + audience)}`;
  const given = Object.entries({ at, action }).filter(
    (entry): entry is [string, string] => entry[1] !== undefined,
  );
  return [`/api/export/${path}${given.length > 0 ? `?${new URLSearchParams(given)}` : ""}`];
}

function columnsFor(what: Kind, header: ExportHeader): Column[] {
  if (what === "events") return EVENT_COLUMNS;
  if (what === "firings") return firingColumns(header);
  if (header.columns) return withId(header.columns);
  return header.entity ? entityColumns(header) : profileColumns(header);
}
