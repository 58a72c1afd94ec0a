import { type Mutation, type Range, scanOne } from "../../core/store.ts";
import { isoTime } from "../../core/timestamp.ts";
import type { Context } from "../context.ts";
import { nameRowKey } from "../links.ts";
import { type Page, type PageRequest, pageOf } from "../page.ts";
import { newestFirst } from "../stamps.ts";

const AUDIT: Range = { table: "audit", partition: "all" };

export type OperatorAction = "merge" | "undo merge" | "unlink" | "undo unlink" | "erase";

export interface AuditEntry {
  time: string;
  action: OperatorAction;
  keys: string[];
  /** Null where one has since been erased. */
  identifiers: (string | null)[];
}

/** It holds keys, not identifiers, so an erasure leaves nothing in it to remove. */
export function auditRow({ stamps, clock }: Context, action: OperatorAction, keys: string[]): Mutation {
  return {
    ...AUDIT,
    key: newestFirst(stamps.next()),
    value: JSON.stringify({ time: isoTime(clock()), action, keys }),
  };
}

/** Newest first. */
export async function listAudit(
  { store }: Context,
  { limit, cursor }: PageRequest,
): Promise<Page<AuditEntry>> {
  const rows = await scanOne(store, { ...AUDIT, after: cursor, limit: limit + 1 });
  const page = pageOf(rows, limit, ({ value }): AuditEntry => JSON.parse(value));
  const keys = page.items.flatMap((entry) => entry.keys);
  const names = await store.get(keys.map(nameRowKey));
  for (const entry of page.items)
    entry.identifiers = names.splice(0, entry.keys.length).map((name) => name ?? null);
  return page;
}
