import { hash } from "node:crypto";
import type { Subject } from "./config/definitions.ts";
import type { EntityRead } from "./entities/entity.ts";
import type { Json } from "./json.ts";
import type { Measure } from "./measure.ts";
import type { Webhook } from "./webhook.ts";

/** Keeps a list in another system equal to an audience. */
export interface Sync {
  name: string;
  /** A hash of the name, for use in row keys. */
  key: string;
  audience: string;
  policy: string | undefined;
  /** A hash of all that decides who has which record. */
  meaning: string;
  /** What the record and the policy's condition read. */
  measures: Measure[];
  entityReads: EntityRead[];
  /** Set if its audience is one of entities. */
  entityType: string | undefined;
  /** A hash of where and how records are added. When it changes, they are all added again. */
  destination: string;
  /** The most records in one request. */
  batch: number;
  add: Webhook<SyncScope>;
  remove: Webhook<SyncScope>;
  /** A member's record. It is null if the policy's condition fails, or if it would hold only nulls. */
  recordOf(member: Subject): { value: Json; changesAt: number };
}

export interface SyncScope {
  records: Json[];
}

/** Says that a profile gives one sync a record, and which. */
export type RecordMark = string;

export function hashOfRecord(record: Json): string {
  return hash("sha256", JSON.stringify(record)).slice(0, 32);
}

export function markOf(syncKey: string, record: Json): RecordMark {
  return `${syncKey} ${hashOfRecord(record)}`;
}

export function syncKeyOf(mark: RecordMark): string {
  return mark.slice(0, mark.indexOf(" "));
}

/** The hash of the record that these marks give a sync. */
export function recordHashIn(marks: RecordMark[], syncKey: string): string | undefined {
  return marks.find((mark) => syncKeyOf(mark) === syncKey)?.slice(syncKey.length + 1);
}
