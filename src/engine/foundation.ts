import type { Config } from "../core/config/config.ts";
import { withEntities } from "../core/entities/ids.ts";
import type { KeyOf } from "../core/identity/identifier.ts";
import { keysIn } from "../core/identity/identifier.ts";
import type { Store } from "../core/store.ts";
import type { Installation } from "./admin/installation.ts";
import { openInstallation } from "./admin/installation.ts";
import { Feed } from "./audiences/feed.ts";
import { ClockHistory } from "./coordination/clock-history.ts";
import type { Coordinator } from "./coordination/coordinator.ts";
import { openCoordinator, openSequenceIds, settlingOf } from "./coordination/join.ts";
import { Conflict } from "./identity/corrections.ts";
import type { RollupTuning } from "./profiles/rollups/advance-rollup.ts";
import { DEFAULT_TUNING } from "./profiles/rollups/advance-rollup.ts";
import { Editions } from "./storage/editions.ts";
import { Erased } from "./storage/erasures.ts";
import { FORMAT } from "./storage/installation.ts";
import type { Clock, SequenceIds } from "./storage/sequence-ids.ts";
import type { Tables } from "./storage/tables.ts";
import { tablesOver } from "./storage/tables.ts";

// The first stage of the wiring: it opens the store and joins any other servers.

/** All that the wiring has to hand out. Each class declares the few members that it uses, and only the wiring sees this type. */
export interface Foundation extends Tables {
  store: Store;
  /** A reload replaces it in place. Whatever outlives a reload must hold this object, or one made by `extend`. */
  config: Config;
  clock: Clock;
  clockHistory: ClockHistory;
  sequenceIds: SequenceIds;
  coordinator: Coordinator;
  erased: Erased;
  editions: Editions;
  feed: Feed;
  keyOf: KeyOf;
  tuning: Tuning;
}

/** Sizes that change only speed. Tests make them tiny. */
interface Tuning extends RollupTuning {
  /** How many profiles of the usual size the background keeps in memory. */
  cachedProfiles: number;
}

/** They take about 280 MB. With 60,000, the benchmark's cold load needs 140 MB less memory, but is over a quarter slower. */
const CACHED_PROFILES = 200_000;

export interface FoundationOptions {
  /** Whether this server takes a share of the background's work. By default it does. */
  works?: boolean;
  /** The digest of the secret key, which all servers on a store must share. */
  keyDigest?: string;
  tuning?: Partial<Tuning>;
  /** Milliseconds from any start, by a clock that never jumps. By default the engine's clock is taken to be one. */
  uptime?: Clock;
}

export interface OpenedStore {
  foundation: Foundation;
  installation: Installation;
  /** Gives an empty store a backup's namespace, or throws `Conflict`. */
  adoptNamespace(namespace: string): Promise<void>;
}

export async function openFoundation(
  store: Store,
  config: Config,
  clock: Clock,
  options: FoundationOptions,
): Promise<OpenedStore> {
  const { works = true, keyDigest, uptime = clock } = options;
  const installation = await openInstallation(store, config);
  const sequenceIds = await openSequenceIds(store, clock);
  const erased = new Erased(store, settlingOf(store, config));
  const editions = new Editions(store);
  await Promise.all([erased.refresh(), editions.refresh()]);
  const clockHistory = await ClockHistory.open(store, {
    clock,
    uptime,
    lastWriteTime: sequenceIds.latestTime,
  });
  const coordinator = await openCoordinator({
    store,
    config,
    clock,
    uptime: options.uptime,
    installation,
    erased,
    editions,
    sequenceIds,
    format: FORMAT,
    works,
    keyDigest,
  });

  let keys = keysIn(installation.namespace);
  const keyOf: KeyOf = withEntities((identifier) => keys(identifier));
  const tables = tablesOver(store);
  const foundation: Foundation = {
    store,
    config,
    clock,
    clockHistory,
    sequenceIds,
    tuning: { ...DEFAULT_TUNING, cachedProfiles: CACHED_PROFILES, ...options.tuning },
    erased,
    editions,
    keyOf,
    coordinator,
    feed: new Feed({ store, coordinator, erased, entities: tables.entities }),
    ...tables,
  };
  const adoptNamespace = async (namespace: string): Promise<void> => {
    if (!(await coordinator.isAlone()))
      throw new Conflict("Other servers run on this store. Stop them until it is restored.");
    if (config.namespace !== undefined && config.namespace !== namespace)
      throw new Conflict(
        `The backup's namespace is ${namespace}. Remove identity.namespace, or set it to that.`,
      );
    await installation.changeNamespace(namespace);
    keys = keysIn(namespace);
    coordinator.restate(foundation.config, namespace);
  };
  return { foundation, installation, adoptNamespace };
}

/** The foundation with more members. Unlike a spread copy, it goes on seeing the current configuration. */
export function extend<More extends object>(foundation: Foundation, more: More): Foundation & More {
  return {
    ...foundation,
    ...more,
    get config() {
      return foundation.config;
    },
  };
}
