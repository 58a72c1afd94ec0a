import { randomUUID } from "node:crypto";
import type { Config } from "../../core/config/config.ts";
import { UserError } from "../../core/errors.ts";
import { getOne, type RowKey, type Store } from "../../core/store.ts";

/** The layout of the rows that cannot be derived. `upgrade/` brings earlier ones up to it. */
export const FORMAT = 4;
const FIRST_RELEASED_FORMAT = 3;
const DEFAULT_SHARDS = 16;
const RECORD_ROW: RowKey = { table: "meta", partition: "installation", key: "record" };

interface FiledType {
  name: string;
  from: string;
}

/** What decided where each stored event was filed. Kinds and limits apply on reading, and may change freely. */
export interface Filed {
  namespace: string;
  types: FiledType[];
  ignored: string[];
}

interface FilingRecord extends Filed {
  format: number;
  /** The format that a migration has begun from, and not finished. */
  migratingFrom?: number | undefined;
  retentionMs?: number | undefined;
  /** Of a shared store. */
  shards?: number | undefined;
}

export interface Installation {
  /** As it was found. */
  format: number;
  namespace: string;
  shardCount: number;
  /** What the configuration has that stored events were not filed under. */
  addedTypes: string[];
  ignoresMore: boolean;
  /** Rollups still count what an earlier `retention` has taken away. */
  hasNewRetention: boolean;
  /** From then on, an earlier version refuses the store, which it would misread. */
  beginMigration(): Promise<void>;
  /** Records the configuration, once stored events have caught up with it. */
  record(): Promise<void>;
  /** For a store with no events. */
  changeNamespace(namespace: string): Promise<void>;
}

/** Refuses a store that this version, or this configuration, would misread. */
export async function openInstallation(store: Store, config: Config): Promise<Installation> {
  let stored = await getOne(store, RECORD_ROW);
  const before: FilingRecord | undefined = stored === undefined ? undefined : JSON.parse(stored);
  if (before && before.format > FORMAT) {
    throw new UserError(
      `The store has format ${before.format}, and this version of Backstitch reads format ${FORMAT}. Upgrade Backstitch.`,
    );
  }
  if (before && before.format < FIRST_RELEASED_FORMAT) {
    throw new UserError(
      `The store has format ${before.format}, which no released version wrote. Use a new store.`,
    );
  }
  const shards = config.store.type === "embedded" ? undefined : config.store.shards;
  const now: FilingRecord = {
    format: FORMAT,
    namespace: config.namespace ?? before?.namespace ?? randomUUID(),
    types: config.identity.types.map(({ name, from }) => ({ name, from })),
    ignored: config.identity.ignored,
    retentionMs: config.retention.lengthMs,
    shards: store.sharing && (shards ?? before?.shards ?? DEFAULT_SHARDS),
  };
  const value = JSON.stringify(now);
  if (!before) {
    // Of servers that start together one sets the store up, and all then read what it wrote.
    await store.compareAndSet(RECORD_ROW, undefined, value);
    return openInstallation(store, config);
  }
  const filed = value !== stored && (await hasEvents(store)) ? before : now;
  checkCompatible(filed, now);

  const installation: Installation = {
    namespace: now.namespace,
    format: before.migratingFrom ?? before.format,
    shardCount: now.shards ?? 1,
    addedTypes: now.types
      .map(({ name }) => name)
      .filter((name) => !filed.types.some((type) => type.name === name)),
    ignoresMore: now.ignored.some((value) => !filed.ignored.includes(value)),
    hasNewRetention: filed.retentionMs !== now.retentionMs,
    async changeNamespace(namespace) {
      const current = await getOne(store, RECORD_ROW);
      if (!(await store.compareAndSet(RECORD_ROW, current, JSON.stringify({ ...now, namespace }))))
        throw crossed();
      installation.namespace = namespace;
    },
    async beginMigration() {
      const begun = JSON.stringify({ ...before, format: FORMAT, migratingFrom: installation.format });
      // If this fails, another server has begun or finished the same migration, which `record` allows for.
      await store.compareAndSet(RECORD_ROW, stored, begun);
      stored = begun;
    },
    async record() {
      if (value === stored || (await store.compareAndSet(RECORD_ROW, stored, value))) return;
      if ((await getOne(store, RECORD_ROW)) === value) return;
      throw crossed();
    },
  };
  return installation;
}

export async function readFiled(store: Store): Promise<Filed> {
  const { namespace, types, ignored }: Filed = JSON.parse((await getOne(store, RECORD_ROW)) ?? "{}");
  return { namespace, types, ignored };
}

function crossed(): UserError {
  return new UserError(
    "Another server changed this store's identity settings at the same moment. Start again.",
  );
}

function checkCompatible(filed: FilingRecord, now: FilingRecord): void {
  if (filed.namespace !== now.namespace) {
    throw new UserError(
      `The store's profile ids are in the namespace ${filed.namespace}, but identity.namespace is ${now.namespace}. ` +
        "Put the store's back, or use a new store.",
    );
  }
  if (filed.shards !== now.shards) {
    throw new UserError(
      `The store was set up with ${filed.shards} shards, which cannot change. Remove store.shards.`,
    );
  }
  const kept = now.types.filter(({ name }) => filed.types.some((type) => type.name === name));
  if (JSON.stringify(kept) === JSON.stringify(filed.types)) return;
  throw new UserError(
    `The store's events were filed under the identity types ${describe(filed.types)}, ` +
      `and would be misread under ${describe(now.types)}. ` +
      'A type cannot be removed, moved or given another "from". Put identity.types back, or use a new store.',
  );
}

function describe(types: FiledType[]): string {
  return `[${types.map(({ name, from }) => (from === `ids.${name}` ? name : `${name} (from: ${from})`)).join(", ")}]`;
}

export async function hasEvents(store: Store): Promise<boolean> {
  for await (const _ of store.walk("events")) return true;
  return false;
}
