// Only the package's generated clients are used. Its main client exports metrics, and misreads some 8-byte values.
import {
  BigtableClient,
  BigtableInstanceAdminClient,
  BigtableTableAdminClient,
} from "@google-cloud/bigtable/build/src/v2/index.js";
import { type ClientOptions, grpc } from "google-gax";
import type { BigtableSettings } from "../../core/config/store-settings.ts";

const RECONNECT_MS = 2000;
/** Without pings, a connection that was dropped silently is never replaced. These are the times of Google's own client. */
const KEEPALIVE = { "grpc.keepalive_time_ms": 30_000, "grpc.keepalive_timeout_ms": 10_000 };

export function dataClient(settings: BigtableSettings): BigtableClient {
  // Clients with the same options would otherwise share one connection.
  return new BigtableClient({ ...optionsFor(settings), "grpc.use_local_subchannel_pool": 1 });
}

export function tableAdmin(settings: BigtableSettings): BigtableTableAdminClient {
  return new BigtableTableAdminClient(optionsFor(settings));
}

export function instanceAdmin(settings: BigtableSettings): BigtableInstanceAdminClient {
  return new BigtableInstanceAdminClient(optionsFor(settings));
}

export function instanceName({ project, instance }: BigtableSettings): string {
  return `projects/${project}/instances/${instance}`;
}

export function tableName(settings: BigtableSettings): string {
  return `${instanceName(settings)}/tables/${settings.table}`;
}

function optionsFor({ project, credentials, emulator }: BigtableSettings): ClientOptions {
  const common = { projectId: project, "grpc.max_reconnect_backoff_ms": RECONNECT_MS, ...KEEPALIVE };
  if (emulator === undefined) return { ...common, keyFilename: credentials };
  const [servicePath, port] = emulator.split(":");
  return {
    ...common,
    servicePath,
    port: Number(port),
    sslCreds: grpc.credentials.createInsecure(),
    // Without it, the first call looks for credentials, and ends up asking the metadata server.
    universeDomain: "googleapis.com",
    "grpc.enable_http_proxy": 0,
  };
}
