import { compareText } from "../../core/json.ts";
import { isoTime } from "../../core/timestamp.ts";
import { withVendorMarked } from "../../protocols/snowplow-columns.ts";
import type { Input } from "./input.ts";
import type { Row, Source } from "./source.ts";
import { type Header, type TableRow, tableRows } from "./table.ts";
import type { Times } from "./times.ts";
import { plainText } from "./written-cell.ts";

/** A header that has these columns belongs to Snowplow's events table. */
export const WAREHOUSE_COLUMNS = ["event", "collector_tstamp"];

const MAX_VENDORS = 1000;
const TIME_COLUMNS = ["collector_tstamp", "dvce_created_tstamp", "dvce_sent_tstamp", "true_tstamp"];
/**
 * How warehouses write a null. A row's id depends on this list, so other null markers are dropped only after the id
 * is made.
 */
const BLANKS = new Set(["", "\\N", "\\\\N", "NULL"]);

/** A CSV of Snowplow's events table. Each row is sent as an enriched event in JSON. */
export function warehouseSource(input: Input, header: Header, times: Times): Source {
  const columns = header.names
    .map((name, index) => ({ name: name.toLowerCase().replace(/[ -]/g, "_"), index }))
    .sort((a, b) => compareText(a.name, b.name));

  const valuesIn = ({ cells }: TableRow): Record<string, string> =>
    Object.fromEntries(
      columns.flatMap(({ name, index }) =>
        BLANKS.has(cells[index] ?? "") ? [] : [[name, cells[index] as string]],
      ),
    );

  /** The vendors of the table's events, which show where the vendor ends in a column's name. */
  const vendors = new Set<string>();
  const sentNames = new Map<string, string>();

  const read = (row: TableRow): Row => {
    const written = valuesIn(row);
    const content = JSON.stringify(written);
    const values: Record<string, string> = Object.create(null);
    for (const [name, text] of Object.entries(written))
      if (plainText(text) !== "") values[sentNames.get(name) ?? name] = plainText(text);
    for (const column of TIME_COLUMNS) {
      const time = times.read(values[column] ?? "");
      if (time !== undefined) values[column] = isoTime(time);
    }
    return { line: row.line, content, record: JSON.stringify(values), events: 1 };
  };

  return {
    format: "snowplow",
    async survey(onRow) {
      for await (const rows of tableRows(input, header)) {
        for (const row of rows) {
          const values = "cells" in row ? valuesIn(row) : {};
          for (const column of TIME_COLUMNS) times.survey(values[column] ?? "", row.line);
          if (values.event_vendor && vendors.size < MAX_VENDORS) vendors.add(values.event_vendor);
          onRow([JSON.stringify(values)]);
        }
      }
      times.settle(input.name);
      for (const { name } of columns) sentNames.set(name, withVendorMarked(name, vendors));
    },
    async *rows() {
      for await (const rows of tableRows(input, header))
        yield rows.map((row) => ("cells" in row ? read(row) : row));
    },
  };
}
