import { expect, onTestFinished, test, vi } from "vitest";
import { RateLimiter } from "./rate-limiter.ts";

test.each([1, 10, 2000])("at %i a second, no second has more, and little of the rate is lost", (rate) => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const limiter = new RateLimiter();
  const times = [];
  for (let ms = 0; ms < 10_000; ms += 3, vi.advanceTimersByTime(3)) while (limiter.take(rate)) times.push(ms);
  expect(times.filter((time, index) => times[index + rate] - time < 1000)).toEqual([]);
  expect(times.length).toBeGreaterThan(9 * rate);
});
