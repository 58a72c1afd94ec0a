import type { Mutation } from "../../core/store.ts";
import { isoTime } from "../../core/timestamp.ts";
import {
  type AuditRecord,
  type AuditTable,
  auditRecordRow,
  type OperatorAction,
} from "../storage/audit-table.ts";
import type { Erased } from "../storage/erasures.ts";
import type { LinkTable } from "../storage/link-table.ts";
import type { Page, PageRequest } from "../storage/page.ts";
import type { Clock, SequenceIds } from "../storage/sequence-ids.ts";

export interface AuditEntry extends Omit<AuditRecord, "actor" | "isRepeat"> {
  actor: string | null;
  /** The identifier of each key. It is null for one that has been erased since. */
  identifiers: (string | null)[];
}

/** A mutation that records what an operator has just done. */
export function auditRow(
  { sequenceIds, clock }: { sequenceIds: SequenceIds; clock: Clock },
  action: OperatorAction,
  keys: string[],
  actor: string | undefined,
  { isRepeat }: Pick<AuditRecord, "isRepeat"> = {},
): Mutation {
  return auditRecordRow(sequenceIds.next(), { time: isoTime(clock()), action, keys, actor, isRepeat });
}

/** Lists the audit log, newest first. */
export async function listAudit(
  { audit, links, erased }: { audit: AuditTable; links: LinkTable; erased: Erased },
  request: PageRequest,
): Promise<Page<AuditEntry>> {
  const { items, next } = await audit.page(request);
  const names = await links.namesOf(items.flatMap(({ keys }) => keys));
  const entries = items.map(({ isRepeat: _, ...record }): AuditEntry => {
    // A new event can bring an erased key back into use, and it then names someone whom this entry is not about.
    const isErased = (key: string): boolean =>
      record.action === "erase" || erased.wasRemovedAfter(key, Date.parse(record.time));
    const ownNames = names.splice(0, record.keys.length);
    return {
      ...record,
      actor: record.actor ?? null,
      identifiers: record.keys.map((key, index) => (isErased(key) ? null : (ownNames[index] ?? null))),
    };
  });
  return { items: entries, next };
}

/** The keys of every merge and unlink that was ever made, even if it has been undone. */
export async function correctedPairs({ audit }: { audit: AuditTable }): Promise<[string, string][]> {
  return (await audit.all())
    .filter(({ action }) => action !== "erase")
    .map(({ keys }) => keys as [string, string]);
}
