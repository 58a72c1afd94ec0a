import { setTimeout } from "node:timers/promises";
import { onTestFinished, TestRunner } from "vitest";
import { type Config, compileConfig } from "../../src/core/config/config.ts";
import type { Arrival } from "../../src/core/event.ts";
import type { Store } from "../../src/core/store.ts";
import type { DistributedCoordinator } from "../../src/engine/coordination/distributed.ts";
import { type Engine, type EngineOptions, facadeOf } from "../../src/engine/engine.ts";
import { SETTLED_READS_PER_SETTLING } from "../../src/engine/jobs/log-consumer.ts";
import { timeOfSequenceId } from "../../src/engine/storage/sequence-ids.ts";
import { type Wiring, wire } from "../../src/engine/wiring.ts";
import { settingsOf } from "./test-store.ts";

/** The clock that a test sets. */
interface TestClock {
  now: number;
}

/** The membership of the engine that was last opened on each shared store. */
const clusters = new WeakMap<Store, DistributedCoordinator>();

const wirings = new WeakMap<Engine, Wiring>();

/** The parts behind the facade of an engine that `openTestEngine` has opened. */
export function wiringOf(engine: Engine) {
  return wirings.get(engine) as Wiring;
}

async function openEngine(...args: Parameters<typeof wire>) {
  const wiring = await wire(...args);
  const engine = facadeOf(wiring);
  wirings.set(engine, wiring);
  return engine;
}

/** Stores one event with a request for a decision, and resolves to the actions that fired. */
export async function decideOn(
  engine: Engine,
  arrivals: Arrival[],
  receivedAt: number,
  askedBy: "api" | "public" = "api",
) {
  const prepared = await engine.ingest.prepare(arrivals, receivedAt, askedBy);
  return (await engine.decide(prepared, () => {})).actions;
}

/**
 * An engine on the test's clock. On a shared store it joins a real cluster, and the test's clock stands in for
 * the store's too. The engine before it gives up its leases, and tidies up nothing else.
 */
export async function openTestEngine(store: Store, config: Config, time: TestClock, options: EngineOptions) {
  const clock = () => time.now;
  if (!store.sharing) return openEngine(store, config, clock, options);

  await clusters.get(store)?.leave();
  store.sharing.now = async () => time.now;
  // A leap of the test's clock makes the server's own heartbeat look old, and it would give up its shards at its next
  // turn at the roster. With a lease this long, that turn comes only after the test has ended.
  const settings = { ...compileConfig({ store: settingsOf(store) }).store, lease_time: 6 * 3_600_000 };
  const engine = await openEngine(store, { ...config, store: settings }, clock, {
    ...options,
    uptime: clock,
  });
  const { reconfigure } = engine;
  engine.reconfigure = (next) => reconfigure({ ...next, store: settings });
  const cluster = wiringOf(engine).foundation.coordinator as DistributedCoordinator;
  clusters.set(store, cluster);
  onTestFinished(() => cluster.leave());
  while (cluster.heldShards().length < cluster.shardCount) await setTimeout(2);
  return engine;
}

/** On a shared store, moves the test's clock on as far as the backlog needs in order to settle. */
export async function passSettlingTime(engine: Engine, time: TestClock) {
  const { foundation, log, background: worker } = wiringOf(engine);
  const { store, coordinator, erased, editions } = foundation;
  if (!store.sharing) return;
  await log.idle();
  const entries = await log.unfinished();
  const settledAt = Math.max(
    time.now,
    ...entries.map((id) => timeOfSequenceId(id) + coordinator.settlingMs + 1),
  );
  if (settledAt > time.now) time.now = settledAt;
  // An erasure, or the build of an entity type, waits for longer than the work log does.
  else if ((!erased.isEmpty || editions.all.length > 0) && (await worker.backlog()) > 0)
    time.now += coordinator.settlingMs;
  else return;
  // The members job looks for settled entries only this often, in real time. Meanwhile the test's clock must not run on.
  await setTimeout(coordinator.settlingMs / SETTLED_READS_PER_SETTLING);
}

/** Aborts when the present test times out, so that a backlog that never clears does not hold up later files. */
export const testSignal = () => TestRunner.getCurrentTest()?.context.signal;
