import { vi } from "vitest";
import { compileConfig } from "../../src/core/config/config.ts";
import { StoreUnavailable } from "../../src/core/store.ts";
import { type Engine, openEngine } from "../../src/engine/engine.ts";
import { segmentBatch } from "../../src/protocols/segment.ts";
import { pause } from "../../src/util/sleep.ts";
import { TINY_TUNING, withNamespace } from "../support/harness.ts";
import { MemoryStore } from "../support/memory-store.ts";
import { Connection, SETTLING_MS, Weather } from "./network.ts";

const STORE = {
  type: "bigtable",
  project: "p",
  instance: "i",
  settling_time: `${SETTLING_MS / 1000}s`,
  shards: 3,
};
const PATIENCE_MS = 600_000;

export interface Server {
  engine: Engine;
  settings: object;
  skewMs: number;
  connection: Connection;
  crash(): void;
  crashed: Promise<undefined>;
}

/** Replaces every clock and timer. Call it once for a file: the engine keeps timers between tests. */
export function keepVirtualTime() {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "setImmediate", "Date", "performance"] });
}

/** Lets virtual time pass until the work is done. */
export async function inVirtualTime<T>(work: Promise<T>) {
  let isDone = false;
  work.finally(() => (isDone = true)).catch(() => {});
  for (const end = performance.now() + PATIENCE_MS; !isDone; await vi.advanceTimersByTimeAsync(50)) {
    if (performance.now() > end) throw new Error("The simulation is stuck");
  }
  return work;
}

/** Real engines, with their real loops, on one in-memory store. */
export class World {
  readonly rows = new MemoryStore();
  readonly weather: Weather;
  readonly servers: Server[] = [];
  /** Anything but an unavailable store is a bug. */
  readonly bugs: unknown[] = [];
  /** The bodies that a flaky receiver has taken, by webhook id. */
  readonly delivered = new Map<string, object>();

  constructor(seed: number) {
    this.weather = new Weather(seed);
    Math.random = this.weather.random;
  }

  /** Its clock is off by up to three quarters of what is allowed. */
  async start(settings: object, options = {}): Promise<Server> {
    const connection = new Connection(this.rows, this.weather);
    const server = { settings, connection, skewMs: this.weather.below(601) - 300 } as Server;
    const config = compileConfig({ ...withNamespace(settings), store: { ...STORE, ...settings.store } });
    const clock = () => Date.now() + server.skewMs;
    const engine = await openEngine(connection, config, clock, {
      tuning: TINY_TUNING,
      sendWebhook: this.#receive,
      ...options,
    }).catch(this.#tolerate);
    if (!engine) return this.start(settings, options);
    server.engine = engine;
    server.crashed = new Promise((resolve) => {
      server.crash = () => {
        connection.cut();
        void engine.stop();
        this.servers.splice(this.servers.indexOf(server), 1);
        resolve(undefined);
      };
    });
    engine.worker.start((error) => error instanceof StoreUnavailable || this.bugs.push(error));
    this.servers.push(server);
    return server;
  }

  /** Undefined if the server refused, or crashed. */
  async attempt<T>(work: (server: Server) => Promise<T>, server = this.weather.pick(this.servers)) {
    const answer = server && work(server).then((value) => ({ value, server }), this.#tolerate);
    return Promise.race([answer, server?.crashed]);
  }

  async insist<T>(work: (server: Server) => Promise<T>, server?: Server) {
    for (; ; await pause(this.weather.below(300))) {
      const answer = await this.attempt(work, server);
      if (answer) return answer;
    }
  }

  async settle() {
    while ((await this.insist(({ engine }) => engine.worker.backlog())).value > 0) await pause(500);
  }

  end() {
    for (const server of [...this.servers]) server.crash();
  }

  #receive = async (_webhook, id: string, body: string) => {
    await pause(this.weather.below(200));
    if (this.weather.strikes()) return { error: "The receiver failed." };
    this.delivered.set(id, JSON.parse(body));
  };

  #tolerate = (error: unknown) => {
    if (!(error instanceof StoreUnavailable)) throw error;
    return undefined;
  };
}

export const sending =
  (batch: object[]) =>
  ({ engine }: Server) => {
    const receivedAt = engine.clock();
    const body = JSON.parse(JSON.stringify({ batch }));
    return engine.ingest.receive(segmentBatch(body, { receivedAt, source: "default" }), receivedAt);
  };
