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

export interface TypedColumn {
  name: string;
  type: ColumnType;
}

export interface Header {
  backstitchExport: number;
  attributes: TypedColumn[];
  /** Set if the rows are entities of this type. `attributes` are then the type's. */
  entity?: string | undefined;
  /** Set if the configuration has entity types, and the rows are not entities. */
  entityTypes?: string[] | undefined;
  /** Set if the rows have chosen columns, in place of being whole profiles. */
  columns?: TypedColumn[] | undefined;
  /** An answer about a file's rows says what is needed to read that file. */
  timezone?: string;
  identifierTypes?: string[];
}

/** An export that has no trailer was cut off. */
export interface Trailer {
  rows: number;
}
