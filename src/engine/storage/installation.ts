import { getOne, type RowKey, type Store } from "../../core/store.ts";
import type { SequenceId } from "./sequence-ids.ts";

// The `meta` rows that describe the store as a whole: its format, its identity settings, and any unfinished restore.

/** The version of the layout of the rows that cannot be derived. `admin/upgrade` migrates earlier ones to it. */
export const FORMAT = 4;

const RECORD_ROW: RowKey = { table: "meta", partition: "installation", key: "record" };
const TAKEOVER_ROW: RowKey = { table: "meta", partition: "installation", key: "takeover" };
const RESTORING_ROW: RowKey = { table: "meta", partition: "installation", key: "restoring" };

export interface StoredType {
  name: string;
  from: string;
}

/** The settings that decided each stored event's anchor. Kinds and limits apply on reading, so they may change freely. */
export interface AnchorRules {
  namespace: string;
  types: StoredType[];
  ignored: string[];
}

export interface InstallationRecord extends AnchorRules {
  format: number;
  /** While a migration is unfinished, the format that it began from. */
  migratingFrom?: number | undefined;
  retentionMs?: number | undefined;
  /** Only a shared store records its number of shards. */
  shards?: number | undefined;
}

export interface Restoring {
  /** The backup's id. */
  id: string;
  /** The backup's identity types differ from this store's, so links are made again from the events. */
  isRefiling: boolean;
  /** The backup's format. A restore that an earlier version began did not record it. */
  format?: number;
  /** When the backup began. */
  startedAt?: number;
}

/** Says which stored events an earlier release, or the installation that a backup came from, has already acted on. */
export interface Takeover {
  countedThrough: SequenceId;
  /** The end of the takeover's own rows and work items. It is undefined until they have all been written. */
  endsAt?: SequenceId | undefined;
  /** For a restore, the time up to which that installation had acted on timers. */
  restoredAsOf?: number | undefined;
}

export async function readInstallation(store: Store): Promise<InstallationRecord | undefined> {
  const value = await getOne(store, RECORD_ROW);
  return value === undefined ? undefined : JSON.parse(value);
}

export function isSameInstallation(a: InstallationRecord | undefined, b: InstallationRecord): boolean {
  return JSON.stringify(a) === JSON.stringify(b);
}

/** Resolves to false if the stored record is not `expected`. */
export function replaceInstallation(
  store: Store,
  expected: InstallationRecord | undefined,
  record: InstallationRecord,
): Promise<boolean> {
  return store.compareAndSet(RECORD_ROW, expected && JSON.stringify(expected), JSON.stringify(record));
}

export async function readAnchorRules(store: Store): Promise<AnchorRules> {
  const { namespace, types, ignored }: AnchorRules = JSON.parse((await getOne(store, RECORD_ROW)) ?? "{}");
  return { namespace, types, ignored };
}

export async function readTakeover(store: Store): Promise<Takeover> {
  const value = await getOne(store, TAKEOVER_ROW);
  return value === undefined ? { countedThrough: "", endsAt: "" } : JSON.parse(value);
}

export function recordTakeover(store: Store, takeover: Takeover): Promise<void> {
  return store.write([{ ...TAKEOVER_ROW, value: JSON.stringify(takeover) }]);
}

export async function readRestoring(store: Store): Promise<Restoring | undefined> {
  const value = await getOne(store, RESTORING_ROW);
  return value ? JSON.parse(value) : undefined;
}

/** Undefined says that the restore has finished. */
export function writeRestoring(store: Store, restoring: Restoring | undefined): Promise<void> {
  return store.write([{ ...RESTORING_ROW, value: restoring && JSON.stringify(restoring) }]);
}
