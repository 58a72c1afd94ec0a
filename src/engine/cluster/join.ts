import { hash } from "node:crypto";
import type { Config } from "../../core/config/config.ts";
import type { SharedSettings } from "../../core/config/store-settings.ts";
import type { Store } from "../../core/store.ts";
import type { Installation } from "../installation.ts";
import type { Clock } from "../stamps.ts";
import { Cluster } from "./cluster.ts";

interface Newcomer {
  store: Store;
  config: Config;
  clock: Clock;
  installation: Installation;
  name: string;
  works: boolean;
  keyDigest: string | undefined;
}

/** Joins the other servers, on the terms that the configuration sets. Undefined if the store is not shared. */
export async function joinCluster(newcomer: Newcomer): Promise<Cluster | undefined> {
  const { store, config, installation, keyDigest } = newcomer;
  const { sharing } = store;
  if (!sharing) return undefined;
  const settlingMs = (config.store as SharedSettings).settling_time;
  const terms = {
    "identity.types": config.identity.types.map(({ name, kind, limit, from }) => [name, kind, limit, from]),
    "identity.ignore": config.identity.ignored.toSorted(),
    "identity.namespace": installation.namespace,
    "store.settling_time": settlingMs,
    "store.shards": installation.shardCount,
    "the datacenter or cluster that they read from": sharing.place,
    "the secret key": keyDigest,
  };
  return Cluster.join({
    ...newcomer,
    sharing,
    settlingMs,
    shardCount: installation.shardCount,
    terms: Object.fromEntries(
      Object.entries(terms).map(([name, value]) => [
        name,
        hash("sha256", JSON.stringify([value]), "base64url").slice(0, 12),
      ]),
    ),
    measures: config.definitions.measures.map((measure) => measure.hash).sort(),
  });
}
