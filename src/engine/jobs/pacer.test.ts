import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Pacer } from "./pacer.ts";

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

function admitted(pacer, lanes) {
  const request = { isIn: false };
  pacer.admit(lanes).then(() => {
    request.isIn = true;
  });
  return request;
}

test("only the events of a long lane wait, and only until it is short again", async () => {
  const pacer = new Pacer();
  pacer.report(["Opened"]);
  const burst = admitted(pacer, Array(1000).fill("Opened"));
  const orders = admitted(pacer, Array(1000).fill("Ordered"));
  await vi.advanceTimersByTimeAsync(0);
  expect([burst.isIn, orders.isIn]).toEqual([false, true]);
  pacer.report([]);
  await vi.advanceTimersByTimeAsync(0);
  expect(burst.isIn).toBe(true);
});

test("a lane that stays long lets requests in one after another, however many connections send them", async () => {
  const pacer = new Pacer();
  pacer.report(["Opened"]);
  const requests = [1, 2, 3].map(() => admitted(pacer, Array(500).fill("Opened")));
  await vi.advanceTimersByTimeAsync(250);
  expect(requests.map(({ isIn }) => isIn)).toEqual([true, true, false]);
});

test("a job that has gone silent slows nothing", async () => {
  const pacer = new Pacer();
  pacer.report(["Opened"]);
  expect(pacer.isPacing).toBe(true);
  await vi.advanceTimersByTimeAsync(2001);
  expect(pacer.isPacing).toBe(false);
});

test("when the job is behind on everything, a large request waits and a small one does not", async () => {
  const pacer = new Pacer();
  pacer.report("all");
  const requests = [admitted(pacer, Array(1000).fill("Opened")), admitted(pacer, ["Ordered"])];
  await vi.advanceTimersByTimeAsync(0);
  expect(requests.map(({ isIn }) => isIn)).toEqual([false, true]);
});
