import type { AnchorRules } from "../../storage/installation.ts";

// A backup is JSON Lines: a header, rows, and a trailer that counts them.

export const BACKUP_FORMAT = 3;

export interface Header {
  backstitchBackup: number;
  id: string;
  startedAt: string;
  /** The identity settings under which the backup's events were stored. */
  filed: AnchorRules;
}

export interface Trailer {
  rows: number;
  /** The background had stopped, so the backup lacks the webhooks that it had yet to make. */
  isBehind?: true | undefined;
}
