import { setMaxListeners } from "node:events";
import { setTimeout } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { StoreUnavailable } from "../../src/core/store.ts";
import { Harness } from "../support/harness.ts";
import { MemoryStore } from "../support/memory-store.ts";
import { identify } from "../support/messages.ts";

/** A single server with streams that have been asked for their next change. */
async function withStreams(count: number) {
  const store = new MemoryStore();
  const harness = await Harness.start({ audiences: { pro: 'traits.plan == "pro"' } }, store);
  await harness.settle();
  const { feed } = harness.engine;
  const closing = new AbortController();
  setMaxListeners(count, closing.signal);
  onTestFinished(() => closing.abort());
  const cursor = await feed.cursorAt("latest");
  const streams = Array.from({ length: count }, () => feed.follow(structuredClone(cursor), closing.signal));
  const next = () => Promise.all(streams.map(async (stream) => (await stream.next()).value.type));
  const setPlan = async (plan: string) => {
    harness.now += 1000;
    await harness.send([identify("ann", { plan })]);
    await harness.settle();
  };
  return { store, feed, cursor, closing, next, setPlan };
}

test("waiting streams read nothing, and one read of a new page serves them all", async () => {
  const { store, next, setPlan } = await withStreams(100);
  for (const [plan, type] of [
    ["pro", "entered"],
    ["free", "exited"],
  ]) {
    const changes = next();
    await setTimeout(1);
    const scan = vi.spyOn(store, "scan");
    await setTimeout(150);
    expect(scan).not.toHaveBeenCalled();
    await setPlan(plan);
    expect(await changes).toEqual(Array(100).fill(type));
    expect(scan.mock.calls.filter(([[first]]) => first?.table === "changes")).toHaveLength(1);
    scan.mockRestore();
  }
});

test("a stream that was busy gets the changes that came meanwhile", async () => {
  const { next, setPlan } = await withStreams(1);
  const first = next();
  for (const plan of ["pro", "free", "pro"]) await setPlan(plan);
  expect([await first, await next(), await next()]).toEqual([["entered"], ["exited"], ["entered"]]);
});

test("a stream does not miss a change that is committed while the feed's length is being read", async () => {
  const { store, next, setPlan } = await withStreams(1);
  const scan = store.scan.bind(store);
  vi.spyOn(store, "scan").mockImplementationOnce(async (scans) => {
    const rows = await scan(scans);
    await setPlan("pro");
    return rows;
  });
  expect(await next()).toEqual(["entered"]);
});

test("streams end when the store fails or they are closed, and later ones still work", async () => {
  const { store, feed, cursor, closing, next, setPlan } = await withStreams(2);
  vi.spyOn(store, "scan").mockRejectedValueOnce(new StoreUnavailable("The store is down."));
  await expect(next()).rejects.toThrow("The store is down.");

  const stream = feed.follow(cursor, closing.signal);
  const first = stream.next();
  await setPlan("pro");
  expect((await first).value.type).toBe("entered");
  const second = stream.next();
  await setTimeout(1);
  closing.abort(new Error("Closed."));
  await expect(second).rejects.toThrow("Closed.");
});
