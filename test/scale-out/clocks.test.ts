import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import type { Store } from "../../src/core/store.ts";
import { page } from "../support/messages.ts";
import { correct, erase } from "../support/operator.ts";
import { startServer, tempFolder } from "../support/server.ts";
import { newSharedStore, openSharedStore } from "../support/test-store.ts";

const SKEW_MS = 3000;

async function startFastAndSlow() {
  // A clock may differ from the store's by a fifth of the settling time.
  const config = { store: newSharedStore("cassandra", { settling_time: "30s" }) };
  const startSkewed = (skewMs: number) => {
    const cwd = tempFolder();
    writeFileSync(join(cwd, "skew.cjs"), `const now = Date.now; Date.now = () => now() + ${skewMs};`);
    return startServer({ cwd, config, env: { NODE_OPTIONS: "--require ./skew.cjs" } });
  };
  return Promise.all([startSkewed(SKEW_MS), startSkewed(-SKEW_MS)]);
}

test("a merge on a server with a fast clock is undone on one with a slow clock, and the other way round", async () => {
  const [fast, slow] = await startFastAndSlow();
  await fast.send(page({ userId: "a" }), page({ userId: "b" }));

  const outcomes = [];
  for (const [server, method] of [
    [fast, "POST"],
    [slow, "DELETE"],
    [fast, "POST"],
    [fast, "DELETE"],
    [slow, "POST"],
  ] as const) {
    const { status } = await correct(server, method, "/merges", "user_id:a", "user_id:b");
    outcomes.push([status, (await fast.profile("user_id:a")).eventCount]);
  }
  expect(outcomes).toEqual([2, 1, 2, 1, 2].map((events) => [200, events]));
});

test("an erasure on a server with a slow clock removes a merge that a fast one has just made", async () => {
  const [fast, slow] = await startFastAndSlow();
  const timestamp = new Date(Date.now() - 3_600_000).toISOString();
  await slow.send(page({ userId: "a", timestamp }), page({ userId: "b", timestamp }));
  expect((await correct(fast, "POST", "/merges", "user_id:a", "user_id:b")).status).toBe(200);
  expect((await erase(slow, "user_id:a")).status).toBe(200);

  await slow.send(page({ userId: "a", anonymousId: "new" }), page({ userId: "b" }));
  const { identifiers } = await fast.profile("anonymous_id:new");
  expect(identifiers.map(({ value }) => value)).toEqual(["a", "new"]);
});

describe.each(["cassandra", "bigtable"])("on %s", (type) => {
  test("a change stands over every change that was acknowledged before it, whatever the clocks say", async () => {
    const settings = newSharedStore(type);
    const withSkew = async <Result>(skewMs: number, work: () => Promise<Result>) => {
      vi.setSystemTime(vi.getRealSystemTime() + skewMs);
      return work().finally(() => vi.useRealTimers());
    };
    // The first store's clock also jumps a year ahead, and comes back.
    const skews = [SKEW_MS, -SKEW_MS, 365 * 86_400_000, 0];
    const stores: Store[] = [];
    for (const skewMs of [SKEW_MS, -SKEW_MS])
      stores.push(await withSkew(skewMs, () => openSharedStore(settings)));

    for (const table of ["links", "events", "seen"] as const) {
      const row = { table, partition: "p", key: "0000000a" };
      const put = (value?: string, more = {}) => ({
        value,
        make: (store: Store) => store.write([{ ...row, value, ...more }]),
      });
      const clear = {
        value: undefined,
        make: (store: Store) => store.deleteRange({ table, partition: "p" }),
      };
      // On Cassandra the greater value wins a tie, and so does a deletion.
      const changes = [
        put("3"),
        put("2"),
        put("1", { isRewrite: true }),
        put(),
        put("0"),
        table === "seen" ? put() : clear,
        put(""),
      ];
      // Seven changes and four clocks, so each change comes once under each clock.
      for (let turn = 0; turn < changes.length * skews.length; turn++) {
        const { value, make } = changes[turn % changes.length];
        await withSkew(skews[turn % skews.length], () => make(stores[turn % stores.length]));
        expect(await stores[0].get([row]), `${table}, turn ${turn}`).toEqual([value]);
      }
    }
  });
});
