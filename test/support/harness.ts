import { setImmediate } from "node:timers/promises";
import { onTestFinished } from "vitest";
import { compileConfig } from "../../src/core/config/config.ts";
import type { Store, Table } from "../../src/core/store.ts";
import type { Engine } from "../../src/engine/engine.ts";
import type { RollupTuning } from "../../src/engine/profiles/rollups/advance-rollup.ts";
import { segmentBatch } from "../../src/protocols/segment.ts";
import { EmbeddedStore } from "../../src/stores/embedded/embedded.ts";
import { MemoryStore } from "./memory-store.ts";
import { tempFolder } from "./server.ts";
import { openTestEngine, passSettlingTime, testSignal } from "./test-engine.ts";
import { IS_EMBEDDED, openSharedStore, sharedMemoryStore, TEST_STORE } from "./test-store.ts";

export const NAMESPACE = "3b1f8c1e-6a57-4d0b-9a43-0c6f3f5d2e71";

/** Makes deep trees and many-step rollups out of a few dozen events. */
export const TINY_TUNING: RollupTuning = { longTailEvents: 2, tailsPerStep: 3, leafItems: 2, branches: 2 };

export function withNamespace(config: { identity?: object } = {}) {
  return { ...config, identity: { namespace: NAMESPACE, ...config.identity } };
}

export async function embeddedStore(folder = tempFolder()) {
  const store = await EmbeddedStore.open(folder);
  onTestFinished(() => store.close());
  return store;
}

/** An empty store of the type under test. */
export async function realStore(): Promise<Store> {
  if (TEST_STORE === "shared-memory") return sharedMemoryStore();
  return IS_EMBEDDED ? embeddedStore() : openSharedStore();
}

export async function rowsOf(store: Store, table: Table) {
  const rows = [];
  for await (const page of store.walk(table)) rows.push(...page);
  return rows;
}

/** An engine with a clock that the test sets, and a worker that runs only when told to. */
export class Harness {
  static readonly START = Date.parse("2026-03-11T12:00:00Z");
  now = Harness.START;
  engine!: Engine;

  private constructor(
    readonly store: Store,
    private readonly tuning: RollupTuning,
  ) {}

  static async start(config: object = {}, store?: Store, tuning = TINY_TUNING) {
    const harness = new Harness(store ?? (IS_EMBEDDED ? new MemoryStore() : await realStore()), tuning);
    await harness.restart(config);
    return harness;
  }

  /** As after a crash: the old engine gets no chance to tidy up. */
  async restart(config: object) {
    this.engine = await openTestEngine(this.store, compileConfig(withNamespace(config)), this, {
      tuning: this.tuning,
    });
  }

  send(batch: object[], receivedAt = this.now) {
    const body = JSON.parse(JSON.stringify({ batch }));
    return this.engine.ingest.receive(segmentBatch(body, { receivedAt, source: "default" }), receivedAt);
  }

  profile(ref: string, at?: number) {
    return this.engine.profiles.read(ref, at);
  }

  async events(ref: string, limit = 1000) {
    let page = await this.engine.profiles.events(ref, { limit });
    const events = page?.items;
    while (page?.next !== undefined) {
      page = await this.engine.profiles.events(ref, { limit, cursor: page.next });
      events?.push(...(page?.items ?? []));
    }
    return events;
  }

  /** Until there is no backlog. On a shared store that takes the settling time, which passes on the clock. */
  async settle() {
    const signal = testSignal();
    const { worker } = this.engine;
    while ((await worker.backlog()) > 0) {
      // The test's timeout, and a read that a step has left running, need a turn of the event loop.
      await setImmediate();
      signal?.throwIfAborted();
      await worker.step();
      await passSettlingTime(this.engine, this);
    }
  }
}
