// An export travels as JSON Lines: a header, a line for each event or profile, and a trailer.

export const EXPORT_FORMAT = 1;

/** What every value of a column is, if it is not null. */
export type ColumnType =
  | "text"
  | "integer"
  | "number"
  | "boolean"
  | "time"
  | "json"
  | { list: ColumnType }
  | { fields: Record<string, ColumnType> };

export interface Header {
  backstitchExport: number;
  attributes: { name: string; type: ColumnType }[];
}

/** An export that has no trailer was cut off. */
export interface Trailer {
  rows: number;
}
