// The generated clients alone. The package's main one exports metrics, and misreads some 8-byte values.
import {
  BigtableClient,
  BigtableInstanceAdminClient,
  BigtableTableAdminClient,
} from "@google-cloud/bigtable/build/src/v2/index.js";
import { type ClientOptions, grpc } from "google-gax";
import type { BigtableSettings } from "../../core/config/store-settings.ts";

const RECONNECT_MS = 2000;

export function dataClient(settings: BigtableSettings): BigtableClient {
  return new BigtableClient(optionsFor(settings));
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
  const common = { projectId: project, "grpc.max_reconnect_backoff_ms": RECONNECT_MS };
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
