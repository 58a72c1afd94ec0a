import { Courier, type SendWebhook } from "./actions/courier.ts";
import { Judge } from "./actions/judge.ts";
import { Trigger } from "./actions/trigger.ts";
import type { Context } from "./context.ts";
import type { Filer } from "./filer.ts";
import { ChangeOutlet, type SendChanges } from "./members/change-outlet.ts";
import { Generations } from "./members/generations.ts";
import { MembersJob } from "./members/members-job.ts";
import { TidyJob } from "./members/tidy-job.ts";
import { pacedStore } from "./paced-store.ts";
import { Profiles } from "./read/profiles.ts";
import { EventOutlet, type SendEvents } from "./work/event-outlet.ts";
import { type Nudges, PostedNudges } from "./work/nudges.ts";
import { RollupJob } from "./work/rollup-job.ts";
import { Sweep } from "./work/sweep.ts";
import type { WorkLog } from "./work/work-log.ts";
import { type Job, Worker } from "./work/worker.ts";

/** The ways out. A server that does none of the background's work needs none. */
export interface Outlets {
  sendEvents?: SendEvents | undefined;
  sendChanges?: SendChanges | undefined;
  sendWebhook?: SendWebhook | undefined;
}

export interface Background {
  worker: Worker;
  rollups: RollupJob;
  /** Where reads report what they meet. */
  nudges: Nudges;
}

const cannotSend: SendWebhook = async () => ({ error: "This server cannot send webhooks." });

export async function assembleBackground(
  direct: Context,
  log: WorkLog,
  filer: Filer,
  outlets: Outlets,
): Promise<Background> {
  const context: Context = { ...direct, store: pacedStore(direct.store) };
  const { store, config, fleet } = context;
  const rollups = new RollupJob(context, log, filer);
  const nudges = store.sharing ? new PostedNudges(log) : rollups;
  // These reads come just after the events, which the rollups' own job counts anyway.
  const profiles = new Profiles(context, { nudge() {} });
  const members = new MembersJob({
    context,
    log,
    profiles,
    generations: await Generations.open(context),
    trigger: new Trigger(context, new Judge(context, profiles)),
    courier: new Courier(direct, outlets.sendWebhook ?? cannotSend),
  });

  const jobs = new Set<Job>([
    new Sweep(context, nudges),
    nudges,
    rollups,
    members,
    new TidyJob(context, log),
  ]);
  const { events, changes } = config.kafka?.publish ?? {};
  if (events) jobs.add(new EventOutlet(context, log, outlets.sendEvents));
  if (changes) jobs.add(new ChangeOutlet(context, outlets.sendChanges));
  return { worker: new Worker(fleet, log, [...jobs]), rollups, nudges };
}
