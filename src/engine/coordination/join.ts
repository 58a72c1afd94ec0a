import type { Config } from "../../core/config/config.ts";
import type { SharedSettings } from "../../core/config/store-settings.ts";
import { shortHash } from "../../core/measure.ts";
import type { Store } from "../../core/store.ts";
import { FORMAT, type Installation } from "../admin/installation.ts";
import type { Erased } from "../storage/erasures.ts";
import type { Clock } from "../storage/sequence-ids.ts";
import { Cluster, type Standing } from "./cluster.ts";

interface Party {
  store: Store;
  config: Config;
  installation: Installation;
  keyDigest: string | undefined;
}

interface Newcomer extends Party {
  clock: Clock;
  uptime: Clock | undefined;
  erased: Erased;
  name: string;
  works: boolean;
}

export function settlingOf(store: Store, config: Config): number {
  return store.sharing ? (config.store as SharedSettings).settling_time : 0;
}

function leaseOf(config: Config): number {
  return (config.store as SharedSettings).lease_time;
}

/** Joins the other servers, on the terms that the configuration sets. Undefined if the store is not shared. */
export async function joinCluster(newcomer: Newcomer): Promise<Cluster | undefined> {
  const { store, config, installation, erased } = newcomer;
  const { sharing } = store;
  return (
    sharing &&
    Cluster.join({
      ...newcomer,
      ...standingOf(newcomer),
      sharing,
      settlingMs: settlingOf(store, config),
      leaseMs: leaseOf(config),
      shardCount: installation.shardCount,
      look: () => erased.refresh(),
    })
  );
}

export function standingOf({ store, config, installation, keyDigest }: Party): Standing {
  const terms = {
    "the store format of their version": FORMAT,
    "identity.types": config.identity.types.map(({ name, kind, limit, from }) => [name, kind, limit, from]),
    "identity.ignore": config.identity.ignored.toSorted(),
    "identity.namespace": installation.namespace,
    retention: config.retention.lengthMs,
    "store.settling_time": settlingOf(store, config),
    "store.lease_time": leaseOf(config),
    "store.shards": installation.shardCount,
    "the datacenter or cluster that they read from": store.sharing?.place,
    "the secret key": keyDigest,
  };
  return {
    terms: Object.fromEntries(Object.entries(terms).map(([name, value]) => [name, shortHash([value])])),
    measures: config.definitions.measures.map((measure) => measure.hash).sort(),
    actions: config.actions.map(({ key }) => key),
  };
}
