import { UserError } from "../../core/errors.ts";
import { ENRICHED_COLUMNS } from "../../protocols/snowplow-columns.ts";
import type { ImportStart } from "../../server/import-routes.ts";
import { type IdOption, layoutOf } from "./csv-layout.ts";
import { CsvSource } from "./csv-source.ts";
import type { Input } from "./input.ts";
import { lineSource } from "./line-source.ts";
import { openingOf } from "./lines.ts";
import type { Source } from "./source.ts";
import { findHeader, noHeader } from "./table.ts";
import { Times } from "./times.ts";
import { WAREHOUSE_COLUMNS, warehouseSource } from "./warehouse-source.ts";
import type { DecimalMark } from "./written-number.ts";
import type { DateOrder } from "./written-time.ts";

export const FORMATS = ["segment", "snowplow", "csv"] as const;

const JSON_OBJECT = /^\s*\{\s*"/;
const DEFAULT_CSV_SOURCE = "import";

export interface FormatOptions {
  format?: (typeof FORMATS)[number];
  event?: string;
  id?: IdOption[];
  time?: string;
  source?: string;
  dateOrder?: DateOrder;
  decimal?: DecimalMark;
}

/** Throws `UserError` unless the options go together. */
export function checkFormatOptions(options: FormatOptions): void {
  const given = (["event", "id", "time", "source", "decimal"] as const).find((name) => name in options);
  if (formatOf(options) !== "csv") {
    if (given) throw new UserError(`--${given} is only for --format csv.`);
  } else if (!options.event?.trim() || !options.id || !options.time) {
    throw new UserError(
      'A CSV needs --event, --id and --time, such as: --event "Order Completed" --id user_id=customer --time date',
    );
  }
}

/** Throws `UserError` if the file is plainly in another format. */
export async function openSource(input: Input, options: FormatOptions, server: ImportStart): Promise<Source> {
  const opening = await openingOf(input);
  const format = formatOf(options);
  if (format === "csv") return openCsv(input, opening, options, server);

  const lines = opening.filter((line) => line.trim() !== "");
  if (lines.length === 0 || lines.some((line) => JSON_OBJECT.test(line))) return lineSource(input, format);
  if (format === "segment") {
    throw new UserError(
      `${input.name} is not JSON Lines, with one whole event on each line. For other files, give --format csv or --format snowplow.`,
    );
  }
  const header = findHeader(opening, WAREHOUSE_COLUMNS);
  if (header) return warehouseSource(input, header, new Times("UTC", options.dateOrder));
  if (lines.some((line) => line.split("\t").length === ENRICHED_COLUMNS.length))
    return lineSource(input, format);
  throw new UserError(
    `${input.name} is not Snowplow's: that is TSV of ${ENRICHED_COLUMNS.length} columns, JSON Lines, or a CSV whose header has ${WAREHOUSE_COLUMNS.join(" and ")}.`,
  );
}

function formatOf({ format, event, id, time }: FormatOptions): (typeof FORMATS)[number] {
  return format ?? ((event ?? id ?? time) === undefined ? "segment" : "csv");
}

function openCsv(input: Input, opening: string[], options: FormatOptions, server: ImportStart): Source {
  const { event = "", id = [], time = "", source = DEFAULT_CSV_SOURCE, dateOrder, decimal } = options;
  const columns = [...id.map(({ column }) => column), time];
  const header = findHeader(opening, columns);
  if (!header) throw noHeader(input, opening, columns);
  const layout = layoutOf(header, time, id, server);
  const times = new Times(server.timezone, dateOrder);
  return new CsvSource(input, { header, layout, times, event, source, decimal });
}
