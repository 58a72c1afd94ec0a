import type { BigtableSettings } from "../../core/config/store-settings.ts";

/**
 * The column family of rows that never expire. A cell's timestamp is the row's version. A row with no version has the
 * timestamp 0, so that each write replaces the one before.
 */
export const LASTING = "lasting";
/**
 * The column family of rows with a time to live. A cell's timestamp is when it expires. Reads skip the cell from then
 * on, and Bigtable collects it later.
 */
export const EXPIRING = "expiring";

export const FAMILIES = {
  [LASTING]: { gcRule: { maxNumVersions: 1 } },
  [EXPIRING]: { gcRule: { maxAge: { seconds: 1 } } },
};

export function bigtableSchema({ project, instance, table }: BigtableSettings): string {
  return `cbt -project ${project} -instance ${instance} createtable ${table} families=${LASTING}:maxversions=1,${EXPIRING}:maxage=1s`;
}
