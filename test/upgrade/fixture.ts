import { cpSync, readFileSync } from "node:fs";
import { setImmediate } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { gunzipSync } from "node:zlib";
import { parseConfig } from "../../src/core/config/yaml.ts";
import type { Store } from "../../src/core/store.ts";
import { type Engine, openEngine } from "../../src/engine/engine.ts";
import { segmentBatch } from "../../src/protocols/segment.ts";
import { embeddedStore } from "../support/harness.ts";
import { SIGNING_SECRET } from "../support/receiver.ts";
import { tempFolder } from "../support/server.ts";
import { decideOn } from "../support/test-engine.ts";

/** The path of a file that commit 468c33c wrote. The README beside them describes the people. */
export const fixtureFile = (name: string) =>
  fileURLToPath(new URL(`../fixtures/468c33c/${name}`, import.meta.url));

export const ANSWERS = JSON.parse(readFileSync(fixtureFile("answers.json"), "utf8"));

/** The variables that the fixture's configuration reads. */
export const VARIABLES = { WEBHOOK_URL: "http://127.0.0.1/", WEBHOOK_SECRET: SIGNING_SECRET };

export const CONFIG = parseConfig(
  readFileSync(fixtureFile("backstitch.yaml"), "utf8"),
  "backstitch.yaml",
  VARIABLES,
);

/** A copy of the released store, which no engine has opened yet. */
export function releasedStore() {
  const folder = tempFolder();
  cpSync(fixtureFile("store"), folder, { recursive: true });
  return embeddedStore(folder);
}

/** Today's engine on the fixture's data. Its clock starts a minute after the fixture was written. */
export class Upgraded {
  now: number = ANSWERS.now + 60_000;
  engine!: Engine;
  /** Every webhook so far. None leaves the process, and each succeeds. */
  readonly webhooks: { id: string; body: string; action: string }[] = [];

  private constructor(readonly store: Store) {}

  /** The background has not run yet. */
  static async open(store?: Store, config = CONFIG) {
    const upgraded = new Upgraded(store ?? (await releasedStore()));
    await upgraded.restart(config);
    return upgraded;
  }

  /** Loads the released backup into an empty store. */
  static async restore(store?: Store) {
    const upgraded = await Upgraded.open(store ?? (await embeddedStore()));
    const text = gunzipSync(readFileSync(fixtureFile("shop.backup"))).toString();
    const [header, ...rest] = text
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    const { restorer } = upgraded.engine;
    await restorer.begin(header);
    await restorer.add(header.id, rest.slice(0, -1));
    await restorer.finish(header.id);
    return upgraded;
  }

  /** As after a crash. */
  async restart(config = CONFIG) {
    this.engine = await openEngine(this.store, config, () => this.now, {
      sendWebhook: async (_, id, body) =>
        void this.webhooks.push({ id, body, action: JSON.parse(body).type }),
    });
  }

  profile(ref: string) {
    return this.engine.profiles.read(ref);
  }

  send(batch: object[], askedBy?: "api") {
    const receivedAt = ++this.now;
    const arrivals = segmentBatch(JSON.parse(JSON.stringify({ batch })), { receivedAt, source: "default" });
    return this.engine.ingest.receive(arrivals, receivedAt, askedBy);
  }

  /** Resolves to the actions that fired. */
  async decide(message: object) {
    const receivedAt = ++this.now;
    const arrivals = segmentBatch(JSON.parse(JSON.stringify({ batch: [message] })), {
      receivedAt,
      source: "default",
    });
    return decideOn(this.engine, arrivals, receivedAt);
  }

  /** Runs the background until nothing is due, and every webhook that is due has been sent. */
  async settle() {
    const { worker, deliveries } = this.engine;
    for (;;) {
      // Some work waits for a second to pass.
      this.now += 10;
      await worker.step();
      if ((await worker.backlog()) > 0) continue;
      const { items } = await deliveries.failures({ limit: 100 });
      const waiting = items.filter(({ nextAttemptAt }) => Date.parse(nextAttemptAt) > this.now);
      if ((await deliveries.counts()).pending === waiting.length) return;
      await setImmediate();
    }
  }
}
