import type { Config } from "../core/config/config.ts";
import { keysIn } from "../core/identity/identifier.ts";
import type { Store } from "../core/store.ts";
import { Deliveries } from "./actions/deliveries.ts";
import { Judge } from "./actions/judge.ts";
import { assembleBackground, type Outlets } from "./background.ts";
import type { Cluster } from "./cluster/cluster.ts";
import { FullSides } from "./cluster/full-sides.ts";
import { joinCluster } from "./cluster/join.ts";
import type { Context } from "./context.ts";
import { Filer } from "./filer.ts";
import { ALONE } from "./fleet.ts";
import { type IdentityHealth, identityHealth } from "./identity-health.ts";
import { Ingest } from "./ingest.ts";
import { type Installation, openInstallation } from "./installation.ts";
import { Feed } from "./members/feed.ts";
import { Lists } from "./members/lists.ts";
import { trackHistory } from "./migrations.ts";
import { Profiles } from "./read/profiles.ts";
import { linkAddedTypes, refileIgnored } from "./refile.ts";
import { RejectedLog } from "./rejected.ts";
import { DEFAULT_TUNING, type RollupTuning } from "./rollup/roll-up.ts";
import { type Clock, Stamps } from "./stamps.ts";
import { WorkLog } from "./work/work-log.ts";
import type { Worker } from "./work/worker.ts";

export interface EngineOptions extends Outlets {
  /** Whether this server takes a share of the background's work. By default it does. */
  works?: boolean;
  /** Of the secret key, which all servers on a store must share. */
  keyDigest?: string;
  tuning?: RollupTuning;
}

export interface Engine {
  config: Config;
  clock: Clock;
  ingest: Ingest;
  profiles: Profiles;
  judge: Judge;
  lists: Lists;
  feed: Feed;
  deliveries: Deliveries;
  rejected: RejectedLog;
  /** Not started yet. */
  worker: Worker;
  /** Throws `StoreUnavailable` while this server must not answer. */
  checkReady(): void;
  /** What the engine adds to the server's status. */
  status(): Promise<object>;
  identityHealth(): Promise<IdentityHealth>;
  /** Finishes what is under way. The store stays open. */
  stop(): Promise<void>;
}

export async function openEngine(
  store: Store,
  config: Config,
  clock: Clock,
  options: EngineOptions = {},
): Promise<Engine> {
  const { works = true, keyDigest, tuning = DEFAULT_TUNING } = options;
  const installation = await openInstallation(store, config);
  const stamps = await Stamps.open(store, clock);
  const name = stamps.writer;
  const cluster = await joinCluster({ store, config, clock, installation, name, works, keyDigest });
  const keyOf = keysIn(installation.namespace);
  const context: Context = { store, config, clock, stamps, tuning, keyOf, fleet: cluster ?? ALONE };
  try {
    return await assemble(context, installation, cluster, options);
  } catch (error) {
    await cluster?.leave();
    throw error;
  }
}

async function assemble(
  context: Context,
  installation: Installation,
  cluster: Cluster | undefined,
  options: EngineOptions,
): Promise<Engine> {
  const { store, config, clock, fleet } = context;
  const log = new WorkLog(context);
  const filer = new Filer(context, log, store.sharing && (await FullSides.open(store)));
  if (installation.addedTypes.length > 0) await linkAddedTypes(context, installation.addedTypes);
  if (installation.ignoresMore) await refileIgnored(context, filer);
  if (installation.format < 2) await trackHistory(context, log);
  await installation.record();

  const { worker, rollups, nudges } = await assembleBackground(context, log, filer, options);
  const profiles = new Profiles(context, nudges);
  const deliveries = new Deliveries(context, log);
  const rejected = new RejectedLog(context);
  const ingest = new Ingest(config, filer, rejected);

  return {
    config,
    clock,
    ingest,
    profiles,
    judge: new Judge(context, profiles),
    lists: new Lists(context),
    feed: new Feed(context),
    deliveries,
    rejected,
    worker,
    checkReady: () => fleet.checkReady(),
    status: async () => ({
      backlog: await worker.backlog(),
      events: ingest.counts,
      junk: Object.fromEntries(ingest.junk),
      deliveries: await deliveries.counts(),
      rollupSteps: rollups.steps,
      cluster: await cluster?.describe(),
      store: store.sharing?.usage,
    }),
    identityHealth: () => identityHealth(context),
    async stop() {
      await worker.stop();
      await Promise.all([filer.idle(), rejected.idle()]);
      await cluster?.leave();
    },
  };
}
