import type { Answers } from "../../api/answers.ts";
import { quote, UserError } from "../../core/errors.ts";
import { ENRICHED_COLUMNS } from "../../protocols/snowplow-columns.ts";
import { type ColumnOptions, columnsNamedBy, layoutOf } from "./csv-layout.ts";
import { CsvSource, typeOfEvent } from "./csv-source.ts";
import { entityTypeOf, eventOfTraits } from "./entity-columns.ts";
import type { Input } from "./input.ts";
import { isJsonDocument, jsonValuesOf } from "./json-values.ts";
import { openingOf, recordLinesOf } from "./lines.ts";
import { recordSource } from "./record-source.ts";
import type { Source } from "./source.ts";
import { findHeader, indexOfName, looseName, noHeader } from "./table.ts";
import { Times } from "./times.ts";
import { WAREHOUSE_COLUMNS, warehouseSource } from "./warehouse-source.ts";
import type { DecimalMark } from "./written-number.ts";
import type { DateOrder } from "./written-time.ts";

export const FORMATS = ["segment", "snowplow", "csv"] as const;

const JSON_OBJECT = /^\s*\{\s*"/;
const DEFAULT_CSV_SOURCE = "import";
/** The columns that hold events' names in most exports. Nobody gives an event such a name. */
const NAME_COLUMN = /^(?:event(?:text|action)?|action|activity|kind|category)$|(?:type|name)$/;
const FOR_ENTITIES = "If the rows name no person, give --id an entity type, such as: --id company=group_id";
const CSV_OPTIONS = [
  "event",
  "eventColumn",
  "traits",
  "id",
  "time",
  "messageId",
  "source",
  "decimal",
] as const;

export interface FormatOptions extends ColumnOptions {
  format?: (typeof FORMATS)[number];
  event?: string;
  traits?: boolean;
  source?: string;
  dateOrder?: DateOrder;
  decimal?: DecimalMark;
}

/** Throws `UserError` unless the options go together. */
export function checkFormatOptions(options: FormatOptions): void {
  if (formatOf(options) !== "csv") {
    const given = CSV_OPTIONS.find((name) => name in options);
    const flag = given?.replace(/[A-Z]/, (capital) => `-${capital.toLowerCase()}`);
    if (flag) throw new UserError(`--${flag} is only for --format csv.`);
    return;
  }
  const { event, eventColumn, traits, id, time } = options;
  if (eventColumn ? event || traits : traits && event && event !== "identify")
    throw new UserError("Give only one of --event, --event-column and --traits.");
  if (traits || event === "identify") {
    if (!id)
      throw new UserError(
        `--traits needs --id, such as: --traits --id "email=Email Address"\n${FOR_ENTITIES}`,
      );
  } else if (!(event ?? eventColumn)?.trim() || !id || !time) {
    throw new UserError(
      'A CSV needs --event, --id and --time, such as: --event "Order Completed" --id user_id=customer --time date\n' +
        "If a column has the events' names, give --event-column in place of --event. For a list of people, give --traits and --id.\n" +
        FOR_ENTITIES,
    );
  }
}

/** Throws `UserError` if the file is plainly in another format. */
export async function openSource(
  input: Input,
  options: FormatOptions,
  server: Answers["ImportStart"],
): Promise<Source> {
  const opening = await openingOf(input);
  const format = formatOf(options);
  if (format === "csv") return openCsv(input, opening, options, server);

  const lines = opening.filter((line) => line.trim() !== "");
  const opensAsJson = isJsonDocument(lines) || JSON_OBJECT.test(lines[0] ?? "");
  const header = format === "snowplow" && !opensAsJson ? findHeader(opening, WAREHOUSE_COLUMNS) : undefined;
  if (header) return warehouseSource(input, header, new Times("UTC", options.dateOrder, options.timezone));
  if (options.timezone)
    throw new UserError(`--timezone is only for a CSV, and ${input.name} is not read as one.`);
  if (isJsonDocument(lines)) return recordSource(() => jsonValuesOf(input), format);
  const isJson = lines.some((line) => JSON_OBJECT.test(line));
  const isTsv =
    format === "snowplow" && lines.some((line) => line.split("\t").length === ENRICHED_COLUMNS.length);
  if (lines.length === 0 || isJson || isTsv) return recordSource(() => recordLinesOf(input), format);
  throw new UserError(
    format === "segment"
      ? `${input.name} is not JSON Lines, nor a JSON list of events. For other files, give --format csv or --format snowplow.`
      : `${input.name} is not Snowplow's: that is TSV of ${ENRICHED_COLUMNS.length} columns, JSON, or a CSV whose header has ${WAREHOUSE_COLUMNS.join(" and ")}.`,
  );
}

function formatOf({ format, event, eventColumn, traits, id, time }: FormatOptions): (typeof FORMATS)[number] {
  return format ?? ((event ?? eventColumn ?? traits ?? id ?? time) === undefined ? "segment" : "csv");
}

function openCsv(
  input: Input,
  opening: string[],
  options: FormatOptions,
  server: Answers["ImportStart"],
): Source {
  const { source = DEFAULT_CSV_SOURCE, timezone, dateOrder, decimal } = options;
  const { id = [], traits } = options;
  const event = traits ? eventOfTraits(id, server) : options.event;
  const columns = columnsNamedBy(options);
  const header = findHeader(opening, columns);
  if (!header) throw noHeader(input, opening, columns);
  if (event && NAME_COLUMN.test(looseName(event)) && indexOfName(header.names, event) >= 0) {
    throw new UserError(
      `--event would name every event ${quote(event)}, which is a column of ${input.name}. To take the names from it, write --event-column ${quote(event)}.`,
    );
  }
  const namesEntities = id.some(({ type }) => entityTypeOf(type, server));
  const shared = event === undefined ? undefined : { event, type: typeOfEvent(event, namesEntities), source };
  const layout = layoutOf(header, options, shared, server);
  const times = new Times(server.timezone, dateOrder, timezone);
  const headerZone = timezone ? undefined : layout.time.headerZone;
  return new CsvSource(input, {
    header,
    layout,
    times,
    headerZone,
    event,
    isList: traits === true,
    source,
    decimal,
  });
}
