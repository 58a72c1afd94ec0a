import { FORMAT } from "../storage/installation.ts";
import type { Installation } from "./installation.ts";
import { linkAddedTypes, refileIgnored } from "./refile.ts";
import type { MigrationParts } from "./upgrade/migrate.ts";
import { migrate } from "./upgrade/migrate.ts";

/** Brings the stored rows into line with this version and this configuration. It runs before the server listens. */
export async function bringUpToDate(
  parts: MigrationParts,
  installation: Installation,
  warn?: (message: string) => void,
): Promise<void> {
  const shutOutEarlierVersions = async (): Promise<void> => {
    if (installation.format < FORMAT) await installation.beginMigration();
  };
  // This comes first, so that a refused type leaves a store that the earlier version can still open.
  if (installation.addedTypes.length > 0)
    await linkAddedTypes(parts, installation.addedTypes, shutOutEarlierVersions);
  if (installation.format < FORMAT) {
    warn?.(`Upgrading the store to format ${FORMAT}. The server listens once it has read every event.`);
    await installation.beginMigration();
    await migrate(parts);
  }
  if (installation.ignoresMore) await refileIgnored(parts, parts.eventWriter);
  if (installation.hasNewRetention) await parts.rollups.discardAll();
  await installation.record();
}
