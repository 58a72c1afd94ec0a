import type { RecordFormat } from "../../protocols/file-rows.ts";

export interface Row {
  /** Where it begins in the file, from 1. */
  line: number;
  /** The same for identical rows, however they are spelled. */
  content: string;
  /** What the first reading could tell of its content, if not all. */
  likeness?: string;
  /** One line, as the server reads it. */
  record: string;
  /** More than one in a batch. */
  events: number;
}

export interface BadRow {
  line: number;
  reason: string;
}

/** A file in one of the formats. It is read twice. */
export interface Source {
  format: RecordFormat;
  /**
   * The first reading, which settles how the file writes dates and numbers, or throws `UserError`.
   * It gives each row's likeness: several, for a row that can still be read in several ways.
   */
  survey(onRow: (likenesses: string[]) => void): Promise<void>;
  rows(): AsyncIterable<(Row | BadRow)[]>;
  /** What the two readings found that the user may not expect. */
  warnings?(): string[];
}
