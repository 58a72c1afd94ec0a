import { setTimeout } from "node:timers/promises";
import { afterEach, expect, test, vi } from "vitest";
import { WriteClock } from "./write-clock.ts";

const MAX_JUMP_MS = 10_000;
const YEAR_MS = 365 * 86_400_000;
const trueTime = () => performance.timeOrigin + performance.now();

afterEach(() => vi.useRealTimers());

async function startClock(readNode: () => Promise<number>) {
  const clock = new WriteClock(readNode, MAX_JUMP_MS);
  await clock.start();
  return clock;
}

async function stampOf(clock: WriteClock) {
  let stamp = 0;
  await clock.stamp(async (timestamp) => {
    stamp = timestamp;
  });
  return stamp;
}

test("writes that follow one another get rising timestamps, however vaguely each server knows the time", async () => {
  const overNetwork = (thereMs: number, backMs: number) => async () => {
    await setTimeout(thereMs);
    return setTimeout(backMs, Math.floor(trueTime()));
  };
  const clocks = await Promise.all(
    [overNetwork(30, 0), overNetwork(0, 30), overNetwork(0, 0)].map(startClock),
  );
  const stamps = [];
  for (const server of [0, 1, 0, 2, 2, 1, 2, 0]) stamps.push(await stampOf(clocks[server] as WriteClock));
  expect(stamps).toEqual([...new Set(stamps)].sort((a, b) => a - b));
});

test.each([
  { what: "this server's clock jumps", ownMs: YEAR_MS, nodeMs: 0, followedMs: 0 },
  { what: "the node's clock jumps", ownMs: 6000, nodeMs: YEAR_MS, followedMs: 0 },
  { what: "the node's clock is corrected", ownMs: 6000, nodeMs: -8000, followedMs: -8000 },
  { what: "the machine wakes from suspension", ownMs: 3_600_000, nodeMs: 3_600_000, followedMs: 3_600_000 },
])("when $what, timestamps move by $followedMs ms", async ({ ownMs, nodeMs, followedMs }) => {
  let aheadMs = 0;
  const clock = await startClock(async () => Math.floor(trueTime() + aheadMs));
  aheadMs = nodeMs;
  vi.setSystemTime(Date.now() + ownMs);
  const [before, stamp, after] = [trueTime(), await stampOf(clock), trueTime()];
  expect(stamp / 1000 - followedMs).toBeGreaterThanOrEqual(before - 1);
  expect(stamp / 1000 - followedMs).toBeLessThanOrEqual(after + 1);
});
