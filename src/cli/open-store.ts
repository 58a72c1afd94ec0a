import { mkdirSync } from "node:fs";
import type { StoreSettings } from "../core/config/store-settings.ts";
import { UserError } from "../core/errors.ts";
import type { Store } from "../core/store.ts";
import { bigtableSchema } from "../stores/bigtable/schema.ts";
import { cassandraSchema } from "../stores/cassandra/schema.ts";
import { storeFolder } from "./data-folder.ts";
import { readTlsFiles } from "./tls-files.ts";

/** Loads only the client that is needed. */
export async function openStore(
  settings: StoreSettings,
  data: string,
  warn: (message: string) => void,
): Promise<Store> {
  switch (settings.type) {
    case "embedded": {
      const { EmbeddedStore } = await import("../stores/embedded/embedded.ts");
      mkdirSync(storeFolder(data), { recursive: true, mode: 0o700 });
      return EmbeddedStore.open(storeFolder(data));
    }
    case "cassandra": {
      const { CassandraStore } = await import("../stores/cassandra/cassandra.ts");
      return CassandraStore.open(settings, readTlsFiles(settings.tls), warn);
    }
    case "bigtable": {
      const { BigtableStore } = await import("../stores/bigtable/bigtable.ts");
      const emulator = settings.emulator ?? (process.env.BIGTABLE_EMULATOR_HOST || undefined);
      return BigtableStore.open({ ...settings, emulator }, warn);
    }
  }
}

export function schemaOf(settings: StoreSettings): string {
  if (settings.type === "embedded") throw new UserError("The embedded store has no schema to set up.");
  return settings.type === "cassandra" ? cassandraSchema(settings) : bigtableSchema(settings);
}
