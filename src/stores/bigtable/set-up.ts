import type { protos } from "@google-cloud/bigtable";
import { Status } from "google-gax";
import type { BigtableSettings } from "../../core/config/store-settings.ts";
import { messageOf, UserError } from "../../core/errors.ts";
import { instanceAdmin, instanceName, tableAdmin, tableName } from "./clients.ts";
import { EXPIRING, FAMILIES, LASTING } from "./schema.ts";

type AppProfile = protos.google.bigtable.admin.v2.IAppProfile;
type GcRule = protos.google.bigtable.admin.v2.IGcRule;
type TableInfo = protos.google.bigtable.admin.v2.ITable;
type Warn = (message: string) => void;

const CREATE_TIMEOUT_MS = 60_000;

/**
 * Creates the table if it is missing, and refuses settings that would break a guarantee. Resolves to the id of the
 * cluster that requests are routed to.
 */
export async function setUp(settings: BigtableSettings, warn: Warn): Promise<string> {
  try {
    await setUpTable(settings, warn);
    // The emulator has no app profiles.
    return settings.emulator ? "" : await routedCluster(settings, warn);
  } catch (error) {
    if (error instanceof UserError) throw error;
    throw new UserError(`Cannot open Bigtable's ${tableName(settings)}: ${messageOf(error)}`);
  }
}

async function setUpTable(settings: BigtableSettings, warn: Warn): Promise<void> {
  const admin = tableAdmin(settings);
  try {
    await admin.initialize();
    const [table] = await admin.getTable(
      { name: tableName(settings) },
      { timeout: settings.timeout, retry: null },
    );
    checkFamilies(table);
  } catch (error) {
    if (codeOf(error) === Status.PERMISSION_DENIED)
      return warn(`Cannot check the table's families: ${messageOf(error)}`);
    if (codeOf(error) !== Status.NOT_FOUND) throw error;
    const request = {
      parent: instanceName(settings),
      tableId: settings.table,
      table: { columnFamilies: FAMILIES },
    };
    await admin.createTable(request, { timeout: CREATE_TIMEOUT_MS }).catch((cause) => {
      if (codeOf(cause) === Status.ALREADY_EXISTS) return;
      throw new UserError(
        `Cannot create the table: ${messageOf(cause)}\n"backstitch schema" prints it, for an administrator.`,
      );
    });
  } finally {
    // If the client could not start, closing it fails for the same cause.
    await admin.close().catch(() => {});
  }
}

function checkFamilies({ name, columnFamilies }: TableInfo): void {
  const missing = [LASTING, EXPIRING].find((family) => !columnFamilies?.[family]);
  if (missing)
    throw new UserError(`${name} has no column family "${missing}". Give Backstitch a table of its own.`);
  if (collectsByAge(columnFamilies?.[LASTING]?.gcRule)) {
    throw new UserError(`${name} would lose its rows: the family "${LASTING}" must have no maximum age.`);
  }
}

function collectsByAge(rule: GcRule | null | undefined): boolean {
  return Boolean(rule?.maxAge) || (rule?.union?.rules ?? rule?.intersection?.rules ?? []).some(collectsByAge);
}

async function routedCluster(settings: BigtableSettings, warn: Warn): Promise<string> {
  const admin = instanceAdmin(settings);
  try {
    const name = `${instanceName(settings)}/appProfiles/${settings.app_profile}`;
    const [profile] = await admin.getAppProfile({ name }, { timeout: settings.timeout });
    return clusterOf(profile);
  } catch (error) {
    if (codeOf(error) !== Status.PERMISSION_DENIED) throw error;
    warn(
      `Cannot check that the app profile routes to one cluster, which current reads need: ${messageOf(error)}`,
    );
    return settings.app_profile;
  } finally {
    await admin.close();
  }
}

export function clusterOf({ name, singleClusterRouting: routing }: AppProfile): string {
  if (routing?.clusterId && routing.allowTransactionalWrites) return routing.clusterId;
  throw new UserError(
    `The app profile ${name} must have single-cluster routing with single-row transactions, ` +
      "or a read could miss an acknowledged event. Make such a profile, and name it in store.app_profile.",
  );
}

function codeOf(error: unknown): number | undefined {
  return (error as { code?: number }).code;
}
