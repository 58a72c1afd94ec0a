import { setTimeout } from "node:timers/promises";
import { BATCH_CONNECTIONS } from "../ingest.ts";
import type { Installation, Settings } from "../installation.ts";
import { flatOut } from "../load.ts";
import type { Subject } from "../subject.ts";

const POLL_MS = 50;

/** Named measurements from one run. Each name ends with its unit. */
export type Figures = Record<string, number>;

export interface Stage {
  installation: Installation;
  server: Subject;
  /** How long the load and the probes go on. */
  seconds: number;
}

/** Something that a server is made to do while the probes are timed. */
export interface Disturbance {
  /** The attributes, audiences and actions that it adds to the configuration. */
  settings: Partial<Settings>;
  /** Runs before the timing starts. */
  prepare?(stage: Stage): Promise<unknown>;
  /** Only the probes that are sent before this resolves are timed. The signal says that the load has ended. */
  run(stage: Stage, signal: AbortSignal): Promise<unknown>;
  /** Runs when the backlog is 0 again, to check that the server did what it was asked. */
  check?(stage: Stage): Promise<Figures>;
  close?(): Promise<unknown>;
}

export function sendAll({ port }: Subject, requests: Iterable<Buffer>): Promise<unknown> {
  return flatOut(port, requests, BATCH_CONNECTIONS);
}

/** Also gives up when the signal aborts. */
export async function until(signal: AbortSignal, isDone: () => boolean | Promise<boolean>): Promise<void> {
  while (!signal.aborted && !(await isDone())) await setTimeout(POLL_MS);
}
