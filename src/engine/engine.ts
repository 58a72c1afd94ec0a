import type { Answers } from "../api/answers.ts";
import type { Action, ActionScope } from "../core/action.ts";
import type { Config } from "../core/config/config.ts";
import { anchorOf, type EntityName, isEntityId } from "../core/entities/ids.ts";
import type { Store } from "../core/store.ts";
import type { Sync } from "../core/sync.ts";
import { withPriority, yieldToReads } from "../util/scheduler.ts";
import type { Decision } from "./actions/action-evaluator.ts";
import type { Deliveries } from "./actions/deliveries.ts";
import { entitiesFor } from "./actions/entities-in-play.ts";
import type { FiringLog } from "./actions/firing-log.ts";
import { FiringRecords, type RecordPage, type RecordRequest } from "./actions/firing-records.ts";
import { type Results, resultsOf } from "./actions/results.ts";
import { Runs } from "./actions/runs.ts";
import { Syncs } from "./actions/syncs/syncs.ts";
import { backUp } from "./admin/backup/back-up.ts";
import type { Restorer } from "./admin/backup/restorer.ts";
import { accountCoverage } from "./admin/coverage.ts";
import { Queries } from "./admin/queries.ts";
import { type PlannedChange, previewSync } from "./admin/sync-preview.ts";
import type { Feed } from "./audiences/feed.ts";
import { Lists } from "./audiences/lists.ts";
import { type Span, sizeHistory } from "./audiences/size-history.ts";
import type { Background } from "./background.ts";
import { type AuditEntry, listAudit } from "./identity/audit.ts";
import { Consent } from "./identity/consent.ts";
import { Corrections } from "./identity/corrections.ts";
import { type IdentityHealth, identityHealth } from "./identity/identity-health.ts";
import { IdentityResolver } from "./identity/identity-resolver.ts";
import type { PreparedEvents } from "./ingest/event-preparer.ts";
import { Importer } from "./ingest/importer.ts";
import type { Ingest, Receipt } from "./ingest/ingest.ts";
import type { RejectedLog } from "./ingest/rejected.ts";
import { Entities } from "./profiles/entities.ts";
import { type Explanation, explain } from "./profiles/explain.ts";
import { type LatestRequest, latestEvents } from "./profiles/latest-events.ts";
import { type Claim, type OwnView, ownView } from "./profiles/own-view.ts";
import type { Profile } from "./profiles/profile-snapshot.ts";
import { Profiles } from "./profiles/profiles.ts";
import { search } from "./profiles/search.ts";
import type { ErasureOptions } from "./removal/eraser.ts";
import { type ErasurePreview, previewErasure } from "./removal/erasure-plan.ts";
import type { Page, PageRequest } from "./storage/page.ts";
import type { Clock } from "./storage/sequence-ids.ts";
import { tablesOver } from "./storage/tables.ts";
import { throttle, throttledStore } from "./storage/throttled-store.ts";
import type { EngineOptions, Wiring } from "./wiring.ts";
import { wire } from "./wiring.ts";

// The rest of the program imports nothing else from the engine, so these are passed on.

export type { Decision } from "./actions/action-evaluator.ts";
export type { ShownRecord } from "./actions/firing-records.ts";
export type { Failure, SendWebhook } from "./actions/sender.ts";
export type {
  Header as BackupHeader,
  Trailer as BackupTrailer,
} from "./admin/backup/format.ts";
export type { Restored } from "./admin/backup/restorer.ts";
export * from "./admin/queries.ts";
export type { PlannedChange } from "./admin/sync-preview.ts";
export { CursorExpired, type Feed, type FeedCursor } from "./audiences/feed.ts";
export { SPANS, type Span } from "./audiences/size-history.ts";
export type { Sinks } from "./background.ts";
export { agreedKeyDigest, confirmKeyDigest, proposeKeyDigest } from "./coordination/shared-key.ts";
export { Conflict, Missing, type Pair } from "./identity/corrections.ts";
export { EventPreparer, type PreparedEvents } from "./ingest/event-preparer.ts";
export type { StitchedEvent } from "./ingest/event-sink.ts";
export type { ImportCounts } from "./ingest/importer.ts";
export { EVENT_OVERHEAD_BYTES, type Receipt } from "./ingest/ingest.ts";
export { keptText } from "./ingest/rejected.ts";
export type { Claim } from "./profiles/own-view.ts";
export type { Profile } from "./profiles/profile-snapshot.ts";
export type { ShownEvent, TimelineRequest } from "./profiles/timeline.ts";
export { AmbiguousErasure } from "./removal/erasure-plan.ts";
export type { FeedChange } from "./storage/changes.ts";
export type { EncodedEvent } from "./storage/event-encoder.ts";
export type { Correction } from "./storage/links.ts";
export type { Page, PageRequest } from "./storage/page.ts";
export type { EngineOptions } from "./wiring.ts";

/** All that the server, the connectors and the commands can ask of the engine. */
export interface Engine {
  /** Read it anew for each request: a reload replaces it. */
  readonly config: Config;
  clock: Clock;

  ingest: Ingest;
  profiles: Profiles;
  entities: Entities;

  lists: Lists;
  feed: Feed;
  deliveries: Deliveries;
  firings: FiringLog;
  records: FiringRecords;
  runs: Runs;
  syncs: Syncs;
  consent: Consent;
  rejected: RejectedLog;
  corrections: Corrections;

  queries: Queries;
  restorer: Restorer;
  importer: Importer;
  /** Stores a request's one event, and answers with the profile and the actions that the event fires. */
  decide(prepared: PreparedEvents, check: (receipt: Receipt) => void): Promise<Decision>;
  /** Resolves to the erased profile's id, or to undefined if there is no such profile. */
  erase(ref: string, options?: ErasureOptions): Promise<string | undefined>;
  /** Resolves to false if nothing is stored of the entity. */
  eraseEntity(name: EntityName, actor?: string): Promise<boolean>;
  /** The entities that these actions' expressions read. */
  entitiesFor(actions: Action[], scope: ActionScope): Promise<ActionScope["entities"]>;
  previewErasure(ref: string): Promise<ErasurePreview | undefined>;
  /** Undefined if there is no such person. */
  firingsOf(ref: string, request: RecordRequest): Promise<RecordPage | undefined>;
  results(action: Action, signal: AbortSignal): Promise<Results>;
  /** `config` may be another than the one in force, with the same identity rules. */
  previewSync(config: Config, sync: Sync): AsyncGenerator<PlannedChange[]>;
  ownView(claim: Claim): Promise<OwnView>;
  explain(ref: string, at?: number): Promise<Explanation | undefined>;
  search(value: string): Promise<Profile[]>;
  /** The identifier that each key stands for, if an event has carried it. An entity's id gives its anchor. */
  namesOf(keys: string[]): Promise<(string | undefined)[]>;
  hasEvents(): Promise<boolean>;
  latestEvents(request: LatestRequest): ReturnType<typeof latestEvents>;
  identityHealth(signal?: AbortSignal): Promise<IdentityHealth>;
  accountCoverage(signal: AbortSignal): ReturnType<typeof accountCoverage>;
  sizeHistory(audience: string, span: Span): ReturnType<typeof sizeHistory>;
  audit(page: PageRequest): Promise<Page<AuditEntry>>;
  /** The lines of a backup, some at a time. */
  backUp(signal: AbortSignal): AsyncGenerator<string>;
  /** The background's jobs. The caller starts them. */
  worker: Background;
  /** Throws `StoreUnavailable` while this server must not answer. */
  checkReady(): void;
  /** What the engine adds to the server's status. */
  status(): Promise<
    Omit<Answers["Status"], "version" | "startedAt" | "roles" | "overloads" | "snowplowRefusals">
  >;
  /** Puts a new configuration in force. It must not differ in any setting that needs a restart. */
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
  return facadeOf(await wire(store, config, clock, options));
}

export function facadeOf(wiring: Wiring): Engine {
  const { foundation, log, eventWriter, rejected, firings, ingest, profiles } = wiring;
  const { evaluator, deliveries, eraser, restorer, background } = wiring;
  const { clock, coordinator, events, links } = foundation;
  const storeAndDecide: Engine["decide"] = async (prepared, check) => {
    check(await ingest.store(prepared));
    return prepared.asked ? evaluator.decide(prepared.asked) : { profile: null, actions: [] };
  };
  const records = new FiringRecords(foundation);
  const syncs = new Syncs(foundation);
  const deliveryCounts: Deliveries["counts"] = async () => {
    const { pending, failed } = await deliveries.counts();
    return { pending: (await syncs.list()).reduce((total, sync) => total + sync.pending, pending), failed };
  };

  return {
    get config() {
      return foundation.config;
    },
    clock,
    ingest,
    profiles,
    entities: new Entities(foundation, profiles),
    deliveries,
    firings,
    records,
    syncs,
    runs: new Runs(foundation, log, profiles, wiring.rules),
    consent: new Consent(foundation, log),
    rejected,
    restorer,
    worker: background,
    importer: new Importer(foundation, ingest, tablesOver(throttledStore(foundation.store, yieldToReads))),
    lists: new Lists(foundation),
    feed: foundation.feed,
    corrections: new Corrections(foundation, log),
    decide: coordinator.policy.decisionsHavePriority
      ? (prepared, check) => withPriority(storeAndDecide(prepared, check))
      : storeAndDecide,
    erase: (ref, options) => eraser.erase(profiles, ref, options),
    eraseEntity: (name, actor) => eraser.eraseEntity(profiles, name, actor),
    entitiesFor: (actions, scope) => entitiesFor(foundation.config, profiles, actions, scope),
    previewErasure: (ref) => previewErasure(foundation, profiles, ref),
    async firingsOf(ref, request) {
      coordinator.checkReady();
      const person = await new IdentityResolver(foundation).find(ref);
      const isKnown = person && (await links.nameOf(person.id)) !== undefined;
      return isKnown ? records.of(person.keys, request) : undefined;
    },
    results(action, signal) {
      const parts = throttle(foundation);
      return resultsOf(
        { ...parts, records: new FiringRecords(parts), profiles: new Profiles(parts, background) },
        action,
        signal,
      );
    },
    previewSync: (config, sync) => previewSync({ ...foundation, config }, sync),
    ownView(claim) {
      coordinator.checkReady();
      return ownView(foundation, profiles, claim);
    },
    explain: (ref, at) => explain(foundation, profiles, ref, at),
    search: (value) => search(foundation, profiles, value),
    async namesOf(keys) {
      const [identifiers, entities] = await Promise.all([
        links.namesOf(keys.filter((key) => !isEntityId(key))),
        foundation.entities.namesOf(keys.filter(isEntityId)),
      ]);
      const anchors = entities.map((name) => name && anchorOf(name.type, name.key));
      return keys.map((key) => (isEntityId(key) ? anchors : identifiers).shift());
    },
    hasEvents: async () => !(await events.isEmpty()),
    latestEvents: (request) => latestEvents(throttle(foundation), log, request),
    identityHealth: (signal) => identityHealth(throttle(foundation), signal),
    accountCoverage: (signal) => accountCoverage(foundation, signal),
    sizeHistory: (audience, span) => sizeHistory(foundation, audience, span),
    audit: (page) => listAudit(foundation, page),
    queries: new Queries(foundation, background),
    backUp: (signal) => backUp(foundation, log, signal),
    checkReady: () => coordinator.checkReady(),
    status: async () => ({
      ...(await background.status()),
      events: ingest.counts,
      junk: Object.fromEntries(ingest.junk),
      deliveries: await deliveryCounts(),
      rollupSteps: background.counts.rollupSteps,
      restoring: (await restorer.isUnfinished()) || undefined,
      ...(await coordinator.status()),
    }),
    reconfigure: wiring.reconfigure,
    async stop() {
      await background.stop();
      await Promise.all([eventWriter.idle(), rejected.idle(), firings.idle()]);
      await coordinator.leave();
    },
  };
}
