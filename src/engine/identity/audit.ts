import { type Mutation, type Range, scanAll, scanOne } from "../../core/store.ts";
import { isoTime } from "../../core/timestamp.ts";
import type { Context } from "../context.ts";
import { nameRowKey } from "../storage/links.ts";
import { type Page, type PageRequest, pageOf } from "../storage/page.ts";
import { newestFirst } from "../storage/sequence-ids.ts";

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
export function auditRow({ sequenceIds, clock }: Context, action: OperatorAction, keys: string[]): Mutation {
  return {
    ...AUDIT,
    key: newestFirst(sequenceIds.next()),
    value: JSON.stringify({ time: isoTime(clock()), action, keys }),
  };
}

/** Newest first. */
export async function listAudit(
  { store, erased }: Context,
  { limit, cursor }: PageRequest,
): Promise<Page<AuditEntry>> {
  const rows = await scanOne(store, { ...AUDIT, after: cursor, limit: limit + 1 });
  const page = pageOf(rows, limit, ({ value }): AuditEntry => JSON.parse(value));
  const keys = page.items.flatMap((entry) => entry.keys);
  const names = await store.get(keys.map(nameRowKey));
  for (const entry of page.items) {
    // A new event can bring an erased key back into use, and it then names someone whom this entry is not about.
    const isErased = (key: string): boolean =>
      entry.action === "erase" || erased.wasRemovedAfter(key, Date.parse(entry.time));
    entry.identifiers = names
      .splice(0, entry.keys.length)
      .map((name, index) => (isErased(entry.keys[index] as string) ? null : (name ?? null)));
  }
  return page;
}

/** The keys of every merge and unlink that was ever made, even if it has been undone. */
export async function correctedPairs({ store }: Context): Promise<[string, string][]> {
  const entries = (await scanAll(store, AUDIT)).map(({ value }): AuditEntry => JSON.parse(value));
  return entries.filter(({ action }) => action !== "erase").map(({ keys }) => keys as [string, string]);
}
