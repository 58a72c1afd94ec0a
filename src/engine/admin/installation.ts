import { randomUUID } from "node:crypto";
import type { Config } from "../../core/config/config.ts";
import { UserError } from "../../core/errors.ts";
import type { Store } from "../../core/store.ts";
import { shardCountToRecord } from "../coordination/join.ts";
import { EventTable } from "../storage/event-table.ts";
import type { InstallationRecord, StoredType } from "../storage/installation.ts";
import {
  FORMAT,
  isSameInstallation,
  readInstallation,
  replaceInstallation,
} from "../storage/installation.ts";

const FIRST_RELEASED_FORMAT = 3;
const DEFAULT_SHARDS = 16;

export interface Installation {
  /** The store's format when it was opened. */
  format: number;
  namespace: string;
  shardCount: number;
  /** The identity types that the configuration has gained since events were stored. */
  addedTypes: string[];
  /** Whether the configuration ignores a value that stored events may be anchored on. */
  ignoresMore: boolean;
  /** Whether `retention` has changed, so that rollups may count events that the earlier setting has deleted. */
  hasNewRetention: boolean;
  /** After this call an earlier version refuses the store, which it would misread. */
  beginMigration(): Promise<void>;
  /** Records the configuration, once stored events have caught up with it. */
  record(): Promise<void>;
  /** It may be called only while the store has no events. */
  changeNamespace(namespace: string): Promise<void>;
}

/** Refuses a store that this version, or this configuration, would misread. */
export async function openInstallation(store: Store, config: Config): Promise<Installation> {
  const before = await readInstallation(store);
  let stored = before;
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
  const now: InstallationRecord = {
    format: FORMAT,
    namespace: config.namespace ?? before?.namespace ?? randomUUID(),
    types: config.identity.types.map(({ name, from }) => ({ name, from })),
    ignored: config.identity.ignored,
    retentionMs: config.retention.lengthMs,
    shards: shardCountToRecord(store, shards ?? before?.shards ?? DEFAULT_SHARDS),
  };

  if (!before) {
    // Of servers that start together one sets the store up, and all then read what it wrote.
    await replaceInstallation(store, undefined, now);
    return openInstallation(store, config);
  }
  const recorded =
    !isSameInstallation(before, now) && !(await new EventTable(store).isEmpty()) ? before : now;
  checkCompatible(recorded, now);

  const installation: Installation = {
    namespace: now.namespace,
    format: before.migratingFrom ?? before.format,
    shardCount: now.shards ?? 1,
    addedTypes: now.types
      .map(({ name }) => name)
      .filter((name) => !recorded.types.some((type) => type.name === name)),
    ignoresMore: now.ignored.some((value) => !recorded.ignored.includes(value)),
    hasNewRetention: recorded.retentionMs !== now.retentionMs,
    async changeNamespace(namespace) {
      const current = await readInstallation(store);
      if (!(await replaceInstallation(store, current, { ...now, namespace }))) throw crossed();
      installation.namespace = namespace;
    },
    async beginMigration() {
      const begun = { ...before, format: FORMAT, migratingFrom: installation.format };
      // If this fails, another server has begun or finished the same migration, which `record` allows for.
      await replaceInstallation(store, stored, begun);
      stored = begun;
    },
    async record() {
      if (isSameInstallation(stored, now) || (await replaceInstallation(store, stored, now))) return;
      if (isSameInstallation(await readInstallation(store), now)) return;
      throw crossed();
    },
  };
  return installation;
}

function crossed(): UserError {
  return new UserError(
    "Another server changed this store's identity settings at the same moment. Start again.",
  );
}

function checkCompatible(recorded: InstallationRecord, now: InstallationRecord): void {
  if (recorded.namespace !== now.namespace) {
    throw new UserError(
      `The store's profile ids are in the namespace ${recorded.namespace}, but identity.namespace is ${now.namespace}. ` +
        "Put the store's back, or use a new store.",
    );
  }
  if (recorded.shards !== now.shards) {
    throw new UserError(
      `The store was set up with ${recorded.shards} shards, which cannot change. Remove store.shards.`,
    );
  }
  const kept = now.types.filter(({ name }) => recorded.types.some((type) => type.name === name));
  if (JSON.stringify(kept) === JSON.stringify(recorded.types)) return;
  throw new UserError(
    `The store's events were filed under the identity types ${describe(recorded.types)}, ` +
      `and would be misread under ${describe(now.types)}. ` +
      'A type cannot be removed, moved or given another "from". Put identity.types back, or use a new store.',
  );
}

function describe(types: StoredType[]): string {
  return `[${types.map(({ name, from }) => (from === `ids.${name}` ? name : `${name} (from: ${from})`)).join(", ")}]`;
}
