import type { Config } from "../core/config/config.ts";
import type { Definitions } from "../core/config/definitions.ts";
import { type KeyOf, keysIn } from "../core/identity/identifier.ts";
import type { Store } from "../core/store.ts";
import { withPriority, yieldToReads } from "../util/scheduler.ts";
import type { Decision } from "./actions/action-evaluator.ts";
import { ActionEvaluator } from "./actions/action-evaluator.ts";
import { Deliveries } from "./actions/deliveries.ts";
import { FiringLog } from "./actions/firing-log.ts";
import { backUp } from "./admin/backup/back-up.ts";
import { Restorer } from "./admin/backup/restorer.ts";
import { accountCoverage } from "./admin/coverage.ts";
import { allEvents } from "./admin/export/events.ts";
import { allProfiles } from "./admin/export/profiles.ts";
import { FORMAT, hasEvents, type Installation, openInstallation } from "./admin/installation.ts";
import { type Preview, preview } from "./admin/preview.ts";
import { linkAddedTypes, refileIgnored } from "./admin/refile.ts";
import { migrate } from "./admin/upgrade/migrate.ts";
import { Feed } from "./audiences/feed.ts";
import { Lists } from "./audiences/lists.ts";
import { type Span, sizeHistory } from "./audiences/size-history.ts";
import { Background, type Sinks } from "./background.ts";
import type { Context } from "./context.ts";
import { ClockHistory } from "./coordination/clock-history.ts";
import { openCoordinator, openSequenceIds, settlingOf } from "./coordination/join.ts";
import { type AuditEntry, listAudit } from "./identity/audit.ts";
import { Conflict, Corrections } from "./identity/corrections.ts";
import { type IdentityHealth, identityHealth } from "./identity/identity-health.ts";
import type { PreparedEvents } from "./ingest/event-preparer.ts";
import type { StitchedEvent } from "./ingest/event-sink.ts";
import { EventWriter } from "./ingest/event-writer.ts";
import { Importer } from "./ingest/importer.ts";
import type { Receipt } from "./ingest/ingest.ts";
import { Ingest } from "./ingest/ingest.ts";
import { RejectedLog } from "./ingest/rejected.ts";
import { WorkLog } from "./jobs/work-log.ts";
import { type Explanation, explain } from "./profiles/explain.ts";
import { type LatestRequest, latestEvents } from "./profiles/latest-events.ts";
import type { Profile } from "./profiles/profile-snapshot.ts";
import { Profiles } from "./profiles/profiles.ts";
import { DEFAULT_TUNING, type RollupTuning } from "./profiles/rollups/advance-rollup.ts";
import { search } from "./profiles/search.ts";
import { Eraser } from "./removal/eraser.ts";
import { Erased } from "./storage/erasures.ts";
import { nameRowKey } from "./storage/links.ts";
import type { Page, PageRequest } from "./storage/page.ts";
import { rejectedEvents } from "./storage/rejected-events.ts";
import type { Clock } from "./storage/sequence-ids.ts";
import { tablesOver } from "./storage/tables.ts";
import { paced, throttledStore } from "./storage/throttled-store.ts";

export type { Decision } from "./actions/action-evaluator.ts";
export type { Failure, SendWebhook } from "./actions/webhook-dispatcher.ts";
export {
  BACKED_UP,
  type Header as BackupHeader,
  type Trailer as BackupTrailer,
} from "./admin/backup/format.ts";
export type { Restored } from "./admin/backup/restorer.ts";
export { columnTypeOf } from "./admin/export/attribute-types.ts";
export {
  type ColumnType,
  EXPORT_FORMAT,
  type Header as ExportHeader,
  type Trailer as ExportTrailer,
} from "./admin/export/format.ts";
export { type Change, CursorExpired, type Feed, type FeedCursor } from "./audiences/feed.ts";
export { SPANS, type Span } from "./audiences/size-history.ts";
export type { Sinks } from "./background.ts";
export { Conflict, Missing, type Pair } from "./identity/corrections.ts";
export { EventPreparer, type PreparedEvents } from "./ingest/event-preparer.ts";
export type { StitchedEvent } from "./ingest/event-sink.ts";
export type { ImportCounts } from "./ingest/importer.ts";
export { EVENT_OVERHEAD_BYTES, type Receipt } from "./ingest/ingest.ts";
export { keptText } from "./ingest/rejected.ts";
export type { Profile } from "./profiles/profile-snapshot.ts";
export type { ShownEvent, TimelineRequest } from "./profiles/timeline.ts";
export { AmbiguousErasure } from "./removal/eraser.ts";
// The rest of the program imports nothing else from the engine, so these are passed on.
export type { EncodedEvent } from "./storage/event-encoder.ts";
export { offerKeyDigest, recordedKeyDigest, recordKeyDigest } from "./storage/key-digest.ts";
export type { Correction } from "./storage/links.ts";
export type { Page, PageRequest } from "./storage/page.ts";

export interface EngineOptions extends Sinks {
  /** Whether this server takes a share of the background's work. By default it does. */
  works?: boolean;
  /** Of the secret key, which all servers on a store must share. */
  keyDigest?: string;
  tuning?: RollupTuning;
  /** Milliseconds from any start, by a clock that never jumps. By default the engine's clock is taken to be one. */
  uptime?: Clock;
}

export interface Engine {
  /** Read it anew for each request: a reload replaces it. */
  readonly config: Config;
  clock: Clock;
  context: Context;
  log: WorkLog;
  ingest: Ingest;
  profiles: Profiles;
  judge: ActionEvaluator;
  lists: Lists;
  feed: Feed;
  deliveries: Deliveries;
  firings: FiringLog;
  rejected: RejectedLog;
  corrections: Corrections;
  eraser: Eraser;
  restorer: Restorer;
  importer: Importer;
  /** Stores a request's one event, and answers with the profile and the actions that the event fires. */
  decide(prepared: PreparedEvents, check: (receipt: Receipt) => void): Promise<Decision>;
  /** Resolves to the erased profile's id, or to undefined if there is no such profile. */
  erase(ref: string): Promise<string | undefined>;
  explain(ref: string, at?: number): Promise<Explanation | undefined>;
  search(value: string): Promise<Profile[]>;
  /** The identifier that each key stands for, if an event has carried it. */
  namesOf(keys: string[]): Promise<(string | undefined)[]>;
  hasEvents(): Promise<boolean>;
  latestEvents(request: LatestRequest): ReturnType<typeof latestEvents>;
  identityHealth(signal?: AbortSignal): Promise<IdentityHealth>;
  accountCoverage(signal: AbortSignal): ReturnType<typeof accountCoverage>;
  preview(definitions: Definitions, ref: string | undefined, signal: AbortSignal): Promise<Preview>;
  sizeHistory(audience: string, span: Span): ReturnType<typeof sizeHistory>;
  audit(page: PageRequest): Promise<Page<AuditEntry>>;
  /** An export keeps the configuration that it began with, so a reload cannot change its columns. */
  exportEvents(): AsyncGenerator<StitchedEvent[]>;
  exportProfiles(selection: Parameters<typeof allProfiles>[2]): AsyncGenerator<Profile[]>;
  /** The lines of a backup, some at a time. */
  backUp(signal: AbortSignal): AsyncGenerator<string>;
  /** Not started yet. */
  worker: Background;
  /** Throws `StoreUnavailable` while this server must not answer. */
  checkReady(): void;
  /** What the engine adds to the server's status. */
  status(): Promise<object>;
  /** For a configuration that differs in nothing that needs a restart. */
  reconfigure(config: Config): Promise<void>;
  /** Finishes what is under way. The store stays open. */
  stop(): Promise<void>;
}

export async function openEngine(
  store: Store,
  config: Config,
  clock: Clock,
  options: EngineOptions = {},
): Promise<Engine> {
  const { works = true, keyDigest, tuning = DEFAULT_TUNING, uptime = clock } = options;
  const installation = await openInstallation(store, config);
  const sequenceIds = await openSequenceIds(store, clock);
  const erased = new Erased(store, settlingOf(store, config));
  await erased.refresh();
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
    sequenceIds,
    format: FORMAT,
    works,
    keyDigest,
  });

  let keys = keysIn(installation.namespace);
  const keyOf: KeyOf = (identifier) => keys(identifier);
  const context: Context = {
    store,
    config,
    clock,
    clockHistory,
    sequenceIds,
    tuning,
    erased,
    keyOf,
    coordinator,
    ...tablesOver(store),
  };
  const tellCluster = (): void => coordinator.restate(context.config, installation.namespace);
  const adoptNamespace = async (namespace: string): Promise<void> => {
    if (!(await coordinator.isAlone()))
      throw new Conflict("Other servers run on this store. Stop them until it is restored.");
    if (config.namespace !== undefined && config.namespace !== namespace)
      throw new Conflict(
        `The backup's namespace is ${namespace}. Remove identity.namespace, or set it to that.`,
      );
    await installation.changeNamespace(namespace);
    keys = keysIn(namespace);
    tellCluster();
  };
  try {
    return await assemble(context, { installation, outlets: options, tellCluster, adoptNamespace });
  } catch (error) {
    await coordinator.leave();
    throw error;
  }
}

interface Surroundings {
  installation: Installation;

  outlets: Sinks;
  tellCluster(): void;
  adoptNamespace(namespace: string): Promise<void>;
}

async function assemble(
  context: Context,
  { installation, outlets, tellCluster, adoptNamespace }: Surroundings,
): Promise<Engine> {
  const { store, clock, coordinator } = context;
  const log = new WorkLog(context);
  const sides = coordinator.linkGuard;
  const eventWriter = new EventWriter(context, log);
  // This comes first, so that a refused type leaves a store that the earlier version can still open.
  if (installation.addedTypes.length > 0) await linkAddedTypes(context, installation.addedTypes);
  if (installation.format < FORMAT) {
    outlets.warn?.(
      `Upgrading the store to format ${FORMAT}. The server listens once it has read every event.`,
    );
    await installation.beginMigration();
    await migrate({ context, log, eventWriter, sides });
  }
  if (installation.ignoresMore) await refileIgnored(context, eventWriter);
  if (installation.hasNewRetention) await context.rollups.discardAll();
  await installation.record();

  const rejected = new RejectedLog(context, rejectedEvents(context));
  const firings = new FiringLog(context);
  const eraser = new Eraser({ context, log, eventWriter, rejected, firings });
  const worker = await Background.open({ context, log, eventWriter, eraser, firings, outlets });
  const profiles = new Profiles(context, worker);
  const deliveries = new Deliveries(context, log);
  const ingest = new Ingest(context, eventWriter, rejected);
  const restorer = new Restorer({ context, log, eventWriter, sides, adoptNamespace });

  const judge = new ActionEvaluator(context, profiles, firings);
  const storeAndDecide: Engine["decide"] = async (prepared, check) => {
    check(await ingest.store(prepared));
    return prepared.asked ? judge.decide(prepared.asked) : { profile: null, actions: [] };
  };

  return {
    get config() {
      return context.config;
    },
    ...{ clock, context, log, ingest, profiles, deliveries, firings, rejected, eraser, restorer, worker },
    judge,
    importer: new Importer(context, ingest, tablesOver(throttledStore(store, yieldToReads))),
    decide: coordinator.policy.decisionsHavePriority
      ? (prepared, check) => withPriority(storeAndDecide(prepared, check))
      : storeAndDecide,
    erase: (ref) => eraser.erase(profiles, ref),
    explain: (ref, at) => explain(context, profiles, ref, at),
    search: (value) => search(context, profiles, value),
    namesOf: (keys) => store.get(keys.map(nameRowKey)),
    hasEvents: () => hasEvents(store),
    latestEvents: (request) => latestEvents(paced(context), log, request),
    identityHealth: (signal) => identityHealth(paced(context), signal),
    accountCoverage: (signal) => accountCoverage(context, signal),
    preview: (definitions, ref, signal) => preview(context, definitions, ref, signal),
    sizeHistory: (audience, span) => sizeHistory(context, audience, span),
    audit: (page) => listAudit(context, page),
    exportEvents: () => allEvents({ ...context }),
    exportProfiles: (selection) => allProfiles({ ...context }, worker, selection),
    backUp: (signal) => backUp(context, log, signal),
    lists: new Lists(context),
    feed: new Feed(context),
    corrections: new Corrections(context, log),
    checkReady: () => coordinator.checkReady(),
    status: async () => ({
      ...(await worker.status()),
      events: ingest.counts,
      junk: Object.fromEntries(ingest.junk),
      deliveries: await deliveries.counts(),
      rollupSteps: worker.counts.rollupSteps,
      restoring: (await restorer.isUnfinished()) || undefined,
      ...(await coordinator.status()),
    }),
    reconfigure: (config) =>
      worker.renew(config, () => {
        context.config = config;
        tellCluster();
      }),
    async stop() {
      await worker.stop();
      await Promise.all([eventWriter.idle(), rejected.idle(), firings.idle()]);
      await coordinator.leave();
    },
  };
}
