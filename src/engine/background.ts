import type { Config } from "../core/config/config.ts";
import { ActionEvaluator } from "./actions/action-evaluator.ts";
import { recordActivationTimes } from "./actions/activation-times.ts";
import type { FiringLog } from "./actions/firing-log.ts";
import { FiringRules } from "./actions/firing-rules.ts";
import type { SendWebhook } from "./actions/sender.ts";
import { SyncJob } from "./actions/syncs/sync-job.ts";
import { Trigger } from "./actions/trigger.ts";
import { WebhookDispatcher } from "./actions/webhook-dispatcher.ts";
import { ClockJob } from "./admin/clock-job.ts";
import { EditionJob } from "./admin/edition-job.ts";
import { configToEnact } from "./admin/entity-types.ts";
import { ChangeSink, type SendChanges } from "./audiences/change-sink.ts";
import { Generations } from "./audiences/generations.ts";
import { MembershipJob } from "./audiences/membership-job.ts";
import { SizeRecorder } from "./audiences/size-history.ts";
import { TidyJob } from "./audiences/tidy-job.ts";
import type { Foundation } from "./foundation.ts";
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
import { expiryOver } from "./removal/expiry.ts";
import { RecordExpiryJob } from "./removal/firing-records.ts";
import { timeOfSequenceId } from "./storage/sequence-ids.ts";
import { readShardStates } from "./storage/shard-states.ts";
import { throttle } from "./storage/throttled-store.ts";
import { nextTimerOf } from "./storage/timers.ts";
import type { RollupReason } from "./storage/work-item.ts";

/** Where the background sends things. A server that does none of the background's work needs none of them. */
export interface Sinks {
  sendEvents?: SendEvents | undefined;
  sendChanges?: SendChanges | undefined;
  sendWebhook?: SendWebhook | undefined;
  /** Tells the operator of something unusual that is no failure. */
  warn?: ((message: string) => void) | undefined;
}

interface Parts {
  foundation: Foundation;
  log: WorkLog;
  eventWriter: EventWriter;
  eraser: Eraser;
  firings: FiringLog;
  sinks: Sinks;
  /** Makes a configuration the one that the whole engine sees. */
  enact(config: Config): void;
}

/** The jobs that were made for one configuration. */
interface JobSet {
  worker: Worker;
  rollupRequests: RollupRequests;
}

const cannotSend: SendWebhook = async () => ({ error: "This server cannot send webhooks." });

/** The background's jobs. They are made for one configuration, and made again for the next. */
export class Background implements RollupRequests {
  readonly counts = { rollupSteps: 0 };
  readonly #parts: Parts;
  #jobSet: JobSet;
  /** The configuration that was last asked for. Another is in force while its new entity types are built. */
  #wanted: Config;
  #onError: OnError | undefined;
  #renewing: Promise<unknown> = Promise.resolve();
  #isCatchingUp = false;
  #isStopped = false;

  private constructor(parts: Parts, wanted: Config, generations: Generations) {
    this.#parts = parts;
    this.#wanted = wanted;
    this.#jobSet = makeJobs(parts, generations, this.counts, this.#catchUp);
  }

  static async open(parts: Parts): Promise<Background> {
    const wanted = parts.foundation.config;
    const { config, generations } = await recordConfig(parts, wanted, undefined);
    parts.enact(config);
    return new Background(parts, wanted, generations);
  }

  request(anchorKey: string, reason: RollupReason): void {
    this.#jobSet.rollupRequests.request(anchorKey, reason);
  }

  async backlog(): Promise<number> {
    return (await this.#jobSet.worker.backlog()).count;
  }

  /** The backlog, and how long the oldest event or timer in it has waited, on all servers. */
  async status(): Promise<Record<"backlog" | "backlogSeconds", number>> {
    const { store, clock, coordinator } = this.#parts.foundation;
    const { count, entries } = await this.#jobSet.worker.backlog();
    const states = await readShardStates(store, coordinator.shardCount);
    const now = clock();
    const dueTimes = [...entries.map(timeOfSequenceId), ...states.map(nextTimerOf)];
    return { backlog: count, backlogSeconds: Math.floor((now - Math.min(now, ...dueTimes)) / 1000) };
  }

  start(onError: OnError): void {
    this.#onError = onError;
    this.#jobSet.worker.start(onError);
  }

  /** Takes one step of each job. It is for a background that has not been started. */
  async step(): Promise<void> {
    await this.#jobSet.worker.step();
    await this.#renewing;
  }

  /** Puts a new configuration in force while no job runs. If the store fails, the old one stays. */
  renew(wanted?: Config): Promise<void> {
    const renewed = this.#renewing.then(async () => {
      const parts = this.#parts;
      const { config, generations } = await recordConfig(
        parts,
        wanted ?? this.#wanted,
        parts.foundation.config,
      );
      await this.#jobSet.worker.stop();
      this.#wanted = wanted ?? this.#wanted;
      parts.enact(config);
      this.#jobSet = makeJobs(parts, generations, this.counts, this.#catchUp);
      if (this.#onError) this.#jobSet.worker.start(this.#onError);
    });
    this.#renewing = renewed.catch(() => {});
    return renewed;
  }

  async stop(): Promise<void> {
    this.#onError = undefined;
    this.#isStopped = true;
    await this.#renewing;
    await this.#jobSet.worker.stop();
  }

  /** A job calls it, and cannot wait for it, since a renewal waits for every job. After a failure the job calls again. */
  readonly #catchUp = (): void => {
    if (this.#isCatchingUp || this.#isStopped) return;
    this.#isCatchingUp = true;
    this.renew()
      .catch((error) => this.#onError?.(error))
      .finally(() => {
        this.#isCatchingUp = false;
      });
  };
}

/** Stores what must be known about a configuration before any job runs under it. */
async function recordConfig(
  { foundation, eventWriter }: Parts,
  wanted: Config,
  current: Config | undefined,
): Promise<{ config: Config; generations: Generations }> {
  const config = await configToEnact({ ...foundation, eventWriter }, wanted, current);
  const generations = await Generations.open(foundation.store, config, foundation.clock());
  await recordActivationTimes({ ...foundation, config });
  return { config, generations };
}

function makeJobs(
  { foundation, log, eventWriter, eraser, firings, sinks }: Parts,
  generations: Generations,
  counts: Background["counts"],
  onEditions: () => void,
): JobSet {
  // Most jobs use a store that lets requests go first.
  const throttled = throttle(foundation);
  const { config, coordinator } = throttled;
  const rollups = new RollupJob(throttled, log, eventWriter, counts);
  const rollupRequests = coordinator.policy.postsRollupRequests ? new PostedRollupRequests(log) : rollups;
  const profiles = new Profiles(throttled, rollupRequests);
  const send = sinks.sendWebhook ?? cannotSend;
  const rules = new FiringRules(throttled, profiles, firings);
  const evaluator = new ActionEvaluator(throttled, profiles, rules);
  const dispatcher = new WebhookDispatcher(foundation, profiles, send);
  const subscriber = new Trigger({ ...throttled, profiles, evaluator, rules, dispatcher });
  const syncs = new SyncJob({ ...throttled, profiles }, send);
  const expiry = expiryOver({ ...throttled, log, profiles });
  const changeSink = new ChangeSink(throttled, sinks.sendChanges);
  const onChanges = (): void => {
    foundation.feed.notify();
    changeSink.wakeup.ring();
  };
  const members = new MembershipJob({
    ...throttled,
    log,
    profiles,
    generations,
    subscriber,
    expiry,
    onChanges,
    onRecords: syncs.wakeup.ring,
  });

  const jobs = new Set<Job>([new Sweep(throttled, rollupRequests), rollupRequests, rollups, members]);
  jobs
    .add(syncs)
    .add(new EditionJob({ ...throttled, log, eventWriter, onChange: onEditions }))
    .add(new RecordExpiryJob(throttled))
    .add(new ClockJob(throttled, log, sinks.warn ?? (() => {})))
    .add(new ErasureJob(foundation, log, eraser))
    .add(new TidyJob(throttled, log))
    .add(new SizeRecorder(throttled));
  const { events, changes } = config.kafka?.publish ?? {};
  if (events) jobs.add(new EventSink(throttled, log, sinks.sendEvents));
  if (changes) jobs.add(changeSink);
  return { worker: new Worker(coordinator, log, [...jobs]), rollupRequests };
}
