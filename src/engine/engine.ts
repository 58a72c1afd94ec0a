import type { Config } from "../core/config/config.ts";
import { keysIn } from "../core/identity/identifier.ts";
import type { Store } from "../core/store.ts";
import type { Context } from "./context.ts";
import { Filer } from "./filer.ts";
import { type IdentityHealth, identityHealth } from "./identity-health.ts";
import { Ingest } from "./ingest.ts";
import { openInstallation } from "./installation.ts";
import { pacedStore } from "./paced-store.ts";
import { Profiles } from "./read/profiles.ts";
import { linkAddedTypes, refileIgnored } from "./refile.ts";
import { RejectedLog } from "./rejected.ts";
import { DEFAULT_TUNING, type RollupTuning } from "./rollup/roll-up.ts";
import { type Clock, Stamps } from "./stamps.ts";
import { WorkLog } from "./work-log.ts";
import { Worker } from "./worker.ts";

export interface Engine {
  config: Config;
  clock: Clock;
  ingest: Ingest;
  profiles: Profiles;
  rejected: RejectedLog;
  /** Not started yet. */
  worker: Worker;
  identityHealth(): Promise<IdentityHealth>;
  /** Finishes what is under way. The store stays open. */
  stop(): Promise<void>;
}

export async function openEngine(
  store: Store,
  config: Config,
  clock: Clock,
  tuning: RollupTuning = DEFAULT_TUNING,
): Promise<Engine> {
  const installation = await openInstallation(store, config);
  const context: Context = { store, config, clock, tuning, keyOf: keysIn(installation.namespace) };
  const work = new WorkLog(store);
  const filer = new Filer(store, context.keyOf, await Stamps.open(store, clock), work);
  if (installation.addedTypes.length > 0) await linkAddedTypes(context, installation.addedTypes);
  if (installation.ignoresMore) await refileIgnored(context, filer);
  await installation.record();

  const rejected = await RejectedLog.open(store);
  const worker = new Worker({ ...context, store: pacedStore(store) }, work);
  return {
    config,
    clock,
    ingest: new Ingest(config, filer, rejected),
    profiles: new Profiles(context, worker),
    rejected,
    worker,
    identityHealth: () => identityHealth(context),
    async stop() {
      await Promise.all([filer.idle(), rejected.idle(), worker.stop()]);
    },
  };
}
