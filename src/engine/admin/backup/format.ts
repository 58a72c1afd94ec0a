import type { Table } from "../../../core/store.ts";
import type { Filed } from "../installation.ts";

// A backup is JSON Lines: a header, rows, and a trailer that counts them.

export const BACKUP_FORMAT = 3;

/**
 * The tables in the order of a backup. Events come before links, so the links of every event in it are in it too.
 * Likewise firings come before their deliveries, which format 2 lacks. Erasures come last, so they cover all.
 */
export const BACKED_UP = [
  "events",
  "links",
  "firings",
  "deliveries",
  "audit",
  "erasures",
] as const satisfies Table[];

export interface Header {
  backstitchBackup: number;
  id: string;
  startedAt: string;
  filed: Filed;
}

export type BackedUpRow = [table: (typeof BACKED_UP)[number], partition: string, key: string, value: string];

export interface Trailer {
  rows: number;
  /** The background had stopped, so the backup lacks the webhooks that it had yet to make. */
  isBehind?: true | undefined;
}
