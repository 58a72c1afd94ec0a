import { compareText } from "../../core/json.ts";
import { isoTime } from "../../core/timestamp.ts";
import type { Input } from "./input.ts";
import type { Row, Source } from "./source.ts";
import { type Header, type TableRow, tableRows } from "./table.ts";
import type { Times } from "./times.ts";

/** A header with these is a table of Snowplow's. */
export const WAREHOUSE_COLUMNS = ["event", "collector_tstamp"];

const TIME_COLUMNS = ["collector_tstamp", "dvce_created_tstamp", "dvce_sent_tstamp", "true_tstamp"];
/** As warehouses unload a null. */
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

  const read = (row: TableRow): Row => {
    const values = valuesIn(row);
    const content = JSON.stringify(values);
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
          onRow([JSON.stringify(values)]);
        }
      }
      times.settle(input.name);
    },
    async *rows() {
      for await (const rows of tableRows(input, header))
        yield rows.map((row) => ("cells" in row ? read(row) : row));
    },
  };
}
