import type { RecordFormat } from "../../protocols/file-rows.ts";

export interface Row {
  /** The line of the file on which the row begins, from 1. */
  line: number;
  /** The text that the row's id is made from. It is the same for identical rows, however they are spelled. */
  content: string;
  /**
   * A rougher form of `content`, which the survey can work out before the file's formats are settled. Identical rows
   * have the same likeness. By default it is `content` itself.
   */
  likeness?: string;
  /** One line, as the server reads it. */
  record: string;
  /** How many events the row holds, which is more than one for a batch. */
  events: number;
}

export interface BadRow {
  line: number;
  reason: string;
}

/** A file in one of the formats. It is read twice: by `survey`, and then by `rows`. */
export interface Source {
  format: RecordFormat;
  /**
   * The first pass, which settles how the file writes dates and numbers, or throws `UserError`. It calls `onRow` with
   * each row's likeness, or with several if the row can still be read in several ways.
   */
  survey(onRow: (likenesses: string[]) => void): Promise<void>;
  rows(): AsyncIterable<(Row | BadRow)[]>;
  /** What the two passes found that the user may not expect. */
  warnings?(): string[];
}
