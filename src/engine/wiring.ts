import type { Config } from "../core/config/config.ts";
import type { Store } from "../core/store.ts";
import { ActionEvaluator } from "./actions/action-evaluator.ts";
import { Deliveries } from "./actions/deliveries.ts";
import { FiringLog } from "./actions/firing-log.ts";
import { FiringRules } from "./actions/firing-rules.ts";
import { Restorer } from "./admin/backup/restorer.ts";
import { bringUpToDate } from "./admin/bring-up-to-date.ts";
import type { Sinks } from "./background.ts";
import { Background } from "./background.ts";
import type { Foundation, FoundationOptions, OpenedStore } from "./foundation.ts";
import { extend, openFoundation } from "./foundation.ts";
import { EventWriter } from "./ingest/event-writer.ts";
import { Ingest } from "./ingest/ingest.ts";
import { RejectedLog } from "./ingest/rejected.ts";
import { WorkLog } from "./jobs/work-log.ts";
import { Profiles } from "./profiles/profiles.ts";
import { Eraser } from "./removal/eraser.ts";
import { rejectedEvents } from "./storage/rejected-events.ts";
import type { Clock } from "./storage/sequence-ids.ts";

// The second stage of the wiring: it brings the store up to date, and builds the parts that outlive a reload.

export interface EngineOptions extends FoundationOptions, Sinks {}

/** The parts behind the facade. */
export interface Wiring {
  foundation: Foundation;
  log: WorkLog;
  eventWriter: EventWriter;
  rejected: RejectedLog;
  firings: FiringLog;
  ingest: Ingest;
  profiles: Profiles;
  evaluator: ActionEvaluator;
  rules: FiringRules;
  deliveries: Deliveries;
  eraser: Eraser;
  restorer: Restorer;
  background: Background;
  reconfigure(config: Config): Promise<void>;
}

export async function wire(
  store: Store,
  config: Config,
  clock: Clock,
  options: EngineOptions,
): Promise<Wiring> {
  const opened = await openFoundation(store, config, clock, options);
  try {
    return await assemble(opened, options);
  } catch (error) {
    await opened.foundation.coordinator.leave();
    throw error;
  }
}

async function assemble(
  { foundation, installation, adoptNamespace }: OpenedStore,
  sinks: Sinks,
): Promise<Wiring> {
  const log = new WorkLog(foundation);
  const eventWriter = new EventWriter(foundation, log);
  await bringUpToDate(extend(foundation, { log, eventWriter }), installation, sinks.warn);

  const rejected = new RejectedLog(foundation, rejectedEvents(foundation));
  const firings = new FiringLog(foundation);
  const eraser = new Eraser(extend(foundation, { log, eventWriter, rejected, firings }));
  const enact = (config: Config): void => {
    foundation.config = config;
    foundation.coordinator.restate(config, installation.namespace);
  };
  const background = await Background.open({ foundation, log, eventWriter, eraser, firings, sinks, enact });
  const profiles = new Profiles(foundation, background);
  const rules = new FiringRules(foundation, profiles, firings);
  return {
    foundation,
    rules,
    log,
    eventWriter,
    rejected,
    firings,
    eraser,
    background,
    profiles,
    ingest: new Ingest(foundation, eventWriter, rejected, log.pacer),
    evaluator: new ActionEvaluator(foundation, profiles, rules),
    deliveries: new Deliveries(foundation, log),
    restorer: new Restorer(extend(foundation, { log, eventWriter, adoptNamespace })),
    reconfigure: (config) => background.renew(config),
  };
}
