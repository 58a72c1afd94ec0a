import type { Config } from "../../core/config/config.ts";
import type { SharedSettings } from "../../core/config/store-settings.ts";
import { allMeasures } from "../../core/entities/entity.ts";
import { shortHash } from "../../core/measure.ts";
import type { Store } from "../../core/store.ts";
import type { Editions } from "../storage/editions.ts";
import type { Erased } from "../storage/erasures.ts";
import { type Clock, SequenceIds } from "../storage/sequence-ids.ts";
import type { Coordinator } from "./coordinator.ts";
import { type Declaration, DistributedCoordinator } from "./distributed.ts";
import { LocalCoordinator } from "./local.ts";

// These functions choose between a single server and a cluster. The first three are needed before a server can join.

export function settlingOf(store: Store, config: Config): number {
  return store.sharing ? (config.store as SharedSettings).settling_time : 0;
}

/** The number of shards to record for an installation. A single server's store records none. */
export function shardCountToRecord(store: Store, wanted: number): number | undefined {
  return store.sharing && wanted;
}

export async function openSequenceIds(store: Store, clock: Clock): Promise<SequenceIds> {
  return store.sharing ? SequenceIds.forNewWriter(clock) : SequenceIds.resume(store, clock);
}

export interface Newcomer {
  store: Store;
  config: Config;
  clock: Clock;
  uptime: Clock | undefined;
  sequenceIds: SequenceIds;
  erased: Erased;
  editions: Editions;
  /** The store format that this version writes. */
  format: number;
  installation: { readonly namespace: string; readonly shardCount: number };
  keyDigest: string | undefined;
  /** Whether this server takes a share of the background's work. */
  works: boolean;
}

/** On a shared store this joins the other servers, and throws if their settings differ from this server's. */
export async function openCoordinator(newcomer: Newcomer): Promise<Coordinator> {
  const { store, config, clock, sequenceIds, installation } = newcomer;
  const { sharing } = store;
  if (!sharing) return new LocalCoordinator(store, clock, sequenceIds);
  return DistributedCoordinator.join({
    ...newcomer,
    ...declarationOf(newcomer, config, installation.namespace),
    declare: (next, namespace) => declarationOf(newcomer, next, namespace),
    sharing,
    name: sequenceIds.writer,
    settlingMs: settlingOf(store, config),
    leaseMs: leaseOf(config),
    shardCount: installation.shardCount,
  });
}

function declarationOf(
  { store, format, installation, keyDigest }: Newcomer,
  config: Config,
  namespace: string,
): Declaration {
  const terms = {
    "the store format of their version": format,
    "identity.types": config.identity.types.map(({ name, kind, limit, from }) => [name, kind, limit, from]),
    "identity.ignore": config.identity.ignored.toSorted(),
    "identity.namespace": namespace,
    retention: config.retention.lengthMs,
    "store.settling_time": settlingOf(store, config),
    "store.lease_time": leaseOf(config),
    "store.shards": installation.shardCount,
    "the datacenter or cluster that they read from": store.sharing?.place,
    "the secret key": keyDigest,
  };
  return {
    terms: Object.fromEntries(Object.entries(terms).map(([name, value]) => [name, shortHash([value])])),
    measures: [...new Set(allMeasures(config).map(({ hash }) => hash))].sort(),
    actions: [
      ...[...config.actions, ...config.syncs].map(({ key }) => key),
      ...[...config.definitions.entityTypes, ...config.building].map(({ edition }) => edition.id),
    ],
  };
}

function leaseOf(config: Config): number {
  return (config.store as SharedSettings).lease_time;
}
