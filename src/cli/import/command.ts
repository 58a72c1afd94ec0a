import { type Command, InvalidArgumentError, Option } from "commander";
import { withRemoteOptions } from "../remote.ts";
import type { IdOption } from "./csv-layout.ts";
import { importFiles } from "./import-files.ts";
import { FORMATS } from "./open-source.ts";
import { DECIMAL_MARKS } from "./written-number.ts";
import { DATE_ORDERS } from "./written-time.ts";

export function addImportCommand(program: Command): void {
  withRemoteOptions(program.command("import").description("load history from files into a running server"))
    .argument("<files...>", "gzipped or not; - is standard input")
    .addOption(new Option("--format <format>", "(default: segment, or csv with --event)").choices(FORMATS))
    .option("--event <name>", "CSV: the name of each row's event")
    .option(
      "--id <type=column>",
      "CSV: a column of identifiers, such as user_id=customer; repeatable",
      parseId,
    )
    .option("--time <column>", "CSV: the column of times")
    .option("--source <name>", "CSV: the events' source (default: import)")
    .addOption(new Option("--date-order <order>", "CSV: how to read 01/02/2026").choices(DATE_ORDERS))
    .addOption(new Option("--decimal <mark>", "CSV: how to read 1,234 and 1.234").choices(DECIMAL_MARKS))
    .option("--strict", "exit with 2 if any row is rejected")
    .action(importFiles);
}

function parseId(text: string, earlier: IdOption[] = []): IdOption[] {
  const [, type, column] = /^\s*(\w+)\s*=\s*(\S.*)$/.exec(text) ?? [];
  if (type && column) return [...earlier, { type, column: column.trim() }];
  throw new InvalidArgumentError("Write an identifier type and a column, such as user_id=customer.");
}
