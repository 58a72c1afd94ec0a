import type { BigtableSettings } from "../../core/config/store-settings.ts";

/** A cell's timestamp is its row's version. With none it is 0, so that a write replaces the last. */
export const LASTING = "lasting";
/** A cell's timestamp is when it expires. Reads skip it from then on, and Bigtable collects it later. */
export const EXPIRING = "expiring";

export const FAMILIES = {
  [LASTING]: { gcRule: { maxNumVersions: 1 } },
  [EXPIRING]: { gcRule: { maxAge: { seconds: 1 } } },
};

export function bigtableSchema({ project, instance, table }: BigtableSettings): string {
  return `cbt -project ${project} -instance ${instance} createtable ${table} families=${LASTING}:maxversions=1,${EXPIRING}:maxage=1s`;
}
