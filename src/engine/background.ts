import { ActionEvaluator } from "./actions/action-evaluator.ts";
import { recordActivationTimes } from "./actions/activation-times.ts";
import type { FiringLog } from "./actions/firing-log.ts";
import { Trigger } from "./actions/trigger.ts";
import { type SendWebhook, WebhookDispatcher } from "./actions/webhook-dispatcher.ts";
import { ClockJob } from "./admin/clock-job.ts";
import { ChangeSink, type SendChanges } from "./audiences/change-sink.ts";
import { Generations } from "./audiences/generations.ts";
import { readShardStates } from "./audiences/journal.ts";
import { MembershipJob } from "./audiences/membership-job.ts";
import { SizeRecorder } from "./audiences/size-history.ts";
import { TidyJob } from "./audiences/tidy-job.ts";
import type { Context } from "./context.ts";
import { EventSink, type SendEvents } from "./ingest/event-sink.ts";
import type { EventWriter } from "./ingest/event-writer.ts";
import type { WorkLog } from "./jobs/work-log.ts";
import { type Job, type OnError, Worker } from "./jobs/worker.ts";
import { Profiles } from "./profiles/profiles.ts";
import { RollupJob } from "./profiles/rollups/rollup-job.ts";
import { PostedRollupRequests, type RollupRequests } from "./profiles/rollups/rollup-requests.ts";
import { Sweep } from "./profiles/rollups/sweep.ts";
import type { Eraser } from "./removal/eraser.ts";
import { ErasureJob } from "./removal/erasure-job.ts";
import type { Marks } from "./storage/marks.ts";
import { timeOfSequenceId } from "./storage/sequence-ids.ts";
import { paced } from "./storage/throttled-store.ts";

/** The ways out. A server that does none of the background's work needs none. */
export interface Sinks {
  sendEvents?: SendEvents | undefined;
  sendChanges?: SendChanges | undefined;
  sendWebhook?: SendWebhook | undefined;
  /** Tells the operator of something unusual that is no failure. */
  warn?: ((message: string) => void) | undefined;
}

interface Parts {
  context: Context;
  log: WorkLog;
  eventWriter: EventWriter;
  eraser: Eraser;
  firings: FiringLog;
  outlets: Sinks;
}

interface Crew {
  worker: Worker;
  rollupRequests: RollupRequests;
}

const cannotSend: SendWebhook = async () => ({ error: "This server cannot send webhooks." });

/** The background's jobs. They are made for one configuration, and made again for the next. */
export class Background implements RollupRequests {
  readonly counts: { rollupSteps: number };
  readonly #parts: Parts;
  #crew: Crew;
  #onError: OnError | undefined;
  #renewing: Promise<unknown> = Promise.resolve();

  private constructor(parts: Parts, crew: Crew, counts: Background["counts"]) {
    this.#parts = parts;
    this.#crew = crew;
    this.counts = counts;
  }

  static async open(parts: Parts): Promise<Background> {
    const counts = { rollupSteps: 0 };
    const generations = await Generations.open(parts.context);
    await recordActivationTimes(parts.context);
    return new Background(parts, crewFor(parts, generations, counts), counts);
  }

  request(anchorKey: string, why: Marks): void {
    this.#crew.rollupRequests.request(anchorKey, why);
  }

  async backlog(): Promise<number> {
    return (await this.#crew.worker.backlog()).count;
  }

  /** The backlog, and how long the oldest event or timer in it has waited, on all servers. */
  async status(): Promise<Record<"backlog" | "backlogSeconds", number>> {
    const { context } = this.#parts;
    const { count, entries } = await this.#crew.worker.backlog();
    const ledgers = await readShardStates(context);
    const now = context.clock();
    const dueTimes = [...entries.map(timeOfSequenceId), ...ledgers.map(({ nextTimer = now }) => nextTimer)];
    return { backlog: count, backlogSeconds: Math.floor((now - Math.min(now, ...dueTimes)) / 1000) };
  }

  start(onError: OnError): void {
    this.#onError = onError;
    this.#crew.worker.start(onError);
  }

  /** One step of each job, if it has not been started. */
  step(): Promise<void> {
    return this.#crew.worker.step();
  }

  /** Puts a new configuration in force while no job runs. If the store fails, the old one stays. */
  renew(config: Context["config"], enact: () => void): Promise<void> {
    const renewed = this.#renewing.then(async () => {
      const generations = await Generations.open({ ...this.#parts.context, config });
      await recordActivationTimes({ ...this.#parts.context, config });
      await this.#crew.worker.stop();
      enact();
      this.#crew = crewFor(this.#parts, generations, this.counts);
      if (this.#onError) this.#crew.worker.start(this.#onError);
    });
    this.#renewing = renewed.catch(() => {});
    return renewed;
  }

  async stop(): Promise<void> {
    this.#onError = undefined;
    await this.#renewing;
    await this.#crew.worker.stop();
  }
}

function crewFor(
  { context: direct, log, eventWriter, eraser, firings, outlets }: Parts,
  generations: Generations,
  counts: Background["counts"],
): Crew {
  const context = paced(direct);
  const { store, config, coordinator } = context;
  const rollups = new RollupJob(context, log, eventWriter, counts);
  const rollupRequests = store.sharing ? new PostedRollupRequests(log) : rollups;
  const profiles = new Profiles(context, rollupRequests);
  const trigger = new Trigger(context, new ActionEvaluator(context, profiles, firings));
  const courier = new WebhookDispatcher(direct, outlets.sendWebhook ?? cannotSend);
  const members = new MembershipJob({ context, log, profiles, generations, trigger, courier });

  const jobs = new Set<Job>([new Sweep(context, rollupRequests), rollupRequests, rollups, members]);
  jobs
    .add(new ClockJob(context, log, outlets.warn ?? (() => {})))
    .add(new ErasureJob(direct, log, eraser))
    .add(new TidyJob(context, log))
    .add(new SizeRecorder(context));
  const { events, changes } = config.kafka?.publish ?? {};
  if (events) jobs.add(new EventSink(context, log, outlets.sendEvents));
  if (changes) jobs.add(new ChangeSink(context, outlets.sendChanges));
  return { worker: new Worker(coordinator, log, [...jobs]), rollupRequests };
}
