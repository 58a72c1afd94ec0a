import { afterEach, expect, test, vi } from "vitest";
import { SteadyClock } from "./steady-clock.ts";

const [MINUTE, HOUR] = [60_000, 3_600_000];

function machine() {
  const state = { ran: 0, slept: 0, error: 0 };
  const warnings = [];
  const clock = new SteadyClock((message) => warnings.push(message), {
    wall: () => state.ran + state.slept + state.error,
    monotonic: () => state.ran,
    sinceBoot: () => state.ran + state.slept,
  });
  const after = (change: object) => {
    Object.assign(state, change);
    return clock.now();
  };
  return { clock, after, warnings };
}

afterEach(() => vi.useRealTimers());

test.each([HOUR, -HOUR])("a jump of %i ms that comes back is ignored, and logged", (error) => {
  const { after, warnings } = machine();
  expect([after({ error }), after({ ran: 3000 }), after({ error: 0 })]).toEqual([0, 3000, 3000]);
  expect(warnings).toEqual([expect.stringContaining("jumped 3600 s"), "The system clock has come back."]);
});

test("a jump that lasts is followed", () => {
  const { after, warnings } = machine();
  const readings = [after({ error: HOUR }), after({ ran: 4 * MINUTE }), after({ ran: 5 * MINUTE })];
  expect(readings).toEqual([0, 4 * MINUTE, HOUR + 5 * MINUTE]);
  expect(warnings[1]).toContain("followed");
});

test("a small correction and a sleep are followed at once", () => {
  const { after, warnings } = machine();
  expect([after({ error: -500 }), after({ slept: HOUR }), warnings]).toEqual([-500, HOUR - 500, []]);
});

test("a clock that was known to be wrong follows its correction at once", () => {
  vi.useFakeTimers();
  const { clock, after } = machine();
  clock.watch(() => false);
  vi.advanceTimersByTime(1000);
  expect(after({ error: HOUR })).toBe(HOUR);
});
