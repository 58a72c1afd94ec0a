import { mkdirSync } from "node:fs";
import { setFlagsFromString } from "node:v8";
import { pino } from "pino";
import { sendWebhook } from "../connectors/webhooks.ts";
import type { Config } from "../core/config/config.ts";
import { messageOf } from "../core/errors.ts";
import type { JsonObject } from "../core/json.ts";
import { confirmKeyDigest, type Engine, openEngine } from "../engine/engine.ts";
import { DEFAULT_SOURCE, segmentBatch } from "../protocols/segment.ts";
import { reportTo } from "../server/monitoring/fault-log.ts";
import { ROLES, type Role } from "../server/roles.ts";
import { startServer } from "../server/server.ts";
import { connectKafka } from "./connect-kafka.ts";
import { openStore } from "./open-store.ts";
import { reload } from "./reload.ts";
import { chooseKeyDigest } from "./secret-key.ts";
import { SteadyClock } from "./steady-clock.ts";

export interface Placement {
  data: string;
  host: string;
  port: number;
  /** By default, the server has every role. */
  role?: Role[] | undefined;
  /** If set, the server is the demo, and stores these events before it listens. */
  demoHistory?: JsonObject[];
}

/** Serves until SIGTERM or SIGINT, then drains. `whileServing` is told of the signal too. */
export async function runServer(
  load: () => Config,
  { data, host, port, role: roles = [...ROLES], demoHistory }: Placement,
  whileServing: (url: string, stopping: AbortSignal) => Promise<void>,
): Promise<void> {
  const config = load();
  // By default V8 collects a small heap every few seconds, and lets a large one grow to four times what is in use.
  setFlagsFromString("--heap-growing-percent=75");
  // A few objects of some kinds are cached, and V8 would then put all objects of those kinds in the old generation.
  setFlagsFromString("--no-allocation-site-pretenuring");
  // V8's helper threads barely shorten a young-generation collection, and take a core that the store and the preparer
  // threads need.
  setFlagsFromString("--no-parallel-scavenge");
  mkdirSync(data, { recursive: true, mode: 0o700 });
  // A log on a full disk, or a closed pipe, must not end the server.
  for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});
  const log = pino(process.stderr);
  const report = reportTo(log);
  for (const warning of config.warnings) log.warn(warning);
  /** The steps of the shutdown. They run from last to first. */
  const stops: (() => Promise<void>)[] = [];
  try {
    const kafka = await connectKafka(config, roles, report);
    stops.push(() => kafka.close());
    const store = await openStore(config.store, data, (message) => log.warn(message));
    stops.push(() => store.close());
    const keyDigest = await chooseKeyDigest(store, data);
    const warn = (message: string): void => log.warn(message);
    const clock = new SteadyClock(warn);
    const engine = await openEngine(store, config, clock.now, {
      uptime: () => performance.now(),
      warn,
      keyDigest,
      works: roles.includes("worker"),
      sendWebhook,
      ...kafka.sinks,
    });
    stops.push(() => engine.stop());
    clock.watch(() => isReady(engine));
    await confirmKeyDigest(store, keyDigest);
    if (demoHistory) {
      const receivedAt = Date.now();
      await engine.ingest.receive(
        segmentBatch({ batch: demoHistory }, { receivedAt, source: DEFAULT_SOURCE }),
        receivedAt,
      );
    }
    const reloadAndLog = async (): Promise<void> => {
      await reload(engine, load);
      log.info("The configuration was reloaded.");
      for (const warning of engine.config.warnings) log.warn(warning);
    };
    const server = await startServer(engine, {
      host,
      port,
      roles,
      keyDigest,
      report,
      status: () => kafka.status(),
      reload: reloadAndLog,
      isDemo: demoHistory !== undefined,
    });
    stops.push(() => server.stop());
    engine.worker.start(report);
    kafka.start(engine);
    stops.push(() => kafka.stop());

    const stopping = new AbortController();
    const stopped = new Promise((resolve) => stopping.signal.addEventListener("abort", resolve));
    // The signal can come twice, because npm passes on a Ctrl-C that the terminal has already delivered. So `once`
    // would not do.
    for (const signal of ["SIGTERM", "SIGINT"]) process.on(signal, () => stopping.abort());
    process.on("SIGHUP", () => reloadAndLog().catch((error) => log.error(messageOf(error))));
    await Promise.all([whileServing(server.url, stopping.signal), stopped]);
  } finally {
    // If one step fails, the others must still run, or the server would keep its leases.
    for (const stop of stops.reverse()) await stop().catch(report);
  }
}

/** On a shared store, a server is not ready while its clock differs from the store's. */
function isReady(engine: Engine): boolean {
  try {
    engine.checkReady();
    return true;
  } catch {
    return false;
  }
}
