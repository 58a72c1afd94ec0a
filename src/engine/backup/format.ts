import type { Table } from "../../core/store.ts";
import type { Filed } from "../installation.ts";

// A backup is JSON Lines: a header, rows, and a trailer that counts them.

export const BACKUP_FORMAT = 2;

/** Events come before links, so the links of every event in it are in it too. Erasures come last, so they cover all. */
export const BACKED_UP = ["events", "links", "firings", "audit", "erasures"] as const satisfies Table[];

export interface Header {
  backstitchBackup: number;
  id: string;
  startedAt: string;
  filed: Filed;
}

export type BackedUpRow = [table: (typeof BACKED_UP)[number], partition: string, key: string, value: string];

export interface Trailer {
  rows: number;
}
