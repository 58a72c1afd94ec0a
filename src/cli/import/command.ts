import { type Command, InvalidArgumentError, Option } from "commander";
import { withRemoteOptions } from "../remote.ts";
import type { IdOption } from "./csv-layout.ts";
import { importFiles } from "./import-files.ts";
import { FORMATS } from "./open-source.ts";
import { DECIMAL_MARKS } from "./written-number.ts";
import { DATE_ORDERS } from "./written-time.ts";
import { Zone } from "./zone.ts";

export function addImportCommand(program: Command): void {
  withRemoteOptions(program.command("import").description("load history from files into a running server"))
    .argument("<files...>", "gzipped or not; - is standard input")
    .addOption(
      new Option("--format <format>", "(default: segment, or csv with the options for it)").choices(FORMATS),
    )
    .option("--event <name>", "CSV: the name of each row's event")
    .option("--event-column <column>", "CSV: the column of event names, in place of --event")
    .option("--traits", "CSV: each row is a person or an entity, and its other columns are traits")
    .option(
      "--id <type=column>",
      "CSV: a column of identifiers or entity keys, such as user_id=customer or company=group_id; repeatable",
      parseId,
    )
    .option(
      "--time <column>",
      "CSV: the column of times; give it twice for a date and a time of day",
      addTime,
    )
    .option("--timezone <zone>", "CSV: the zone of times that state none, such as UTC", parseZone)
    .option("--message-id <column>", "CSV: the column of event ids, so that a row also sent live counts once")
    .option("--source <name>", "CSV: the events' source (default: import)")
    .addOption(new Option("--date-order <order>", "CSV: how to read 01/02/2026").choices(DATE_ORDERS))
    .addOption(new Option("--decimal <mark>", "CSV: how to read 1,234 and 1.234").choices(DECIMAL_MARKS))
    .option("--encoding <name>", "the files' encoding, such as windows-1252", parseEncoding, "utf-8")
    .option("--strict", "exit with 2 if any row is rejected")
    .action(importFiles);
}

export function parseId(text: string, earlier: IdOption[] = []): IdOption[] {
  const [, type, column] = /^\s*(\w+)\s*=\s*(\S.*)$/.exec(text) ?? [];
  if (type && column) return [...earlier, { type, column: column.trim() }];
  throw new InvalidArgumentError("Write an identifier type and a column, such as user_id=customer.");
}

export function addTime(column: string, earlier: string[] = []): string[] {
  if (earlier.length < 2) return [...earlier, column];
  throw new InvalidArgumentError("Give --time once, or twice for a date and a time of day.");
}

export function parseZone(name: string): Zone {
  const zone = Zone.named(name);
  if (zone) return zone;
  throw new InvalidArgumentError("Write a zone's full name, such as America/Chicago, or UTC, or UTC+2.");
}

export function parseEncoding(name: string): string {
  try {
    return new TextDecoder(name).encoding;
  } catch {
    throw new InvalidArgumentError("Write an encoding's name, such as windows-1252, utf-16le or shift_jis.");
  }
}
