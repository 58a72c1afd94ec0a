import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { shouldYield, withPriority, yieldToOthers, yieldToReads } from "./scheduler.ts";

async function spendSlices(count: number) {
  for (let slice = 0; slice < count; slice++) {
    while (!shouldYield());
    await yieldToReads();
  }
}

test("bulk work runs one piece at a time, in order, whatever decisions come between", async () => {
  const log = [];
  const jobs = [];
  for (let job = 0; job < 30; job++) {
    if (job % 4 === 0) withPriority(setImmediate());
    jobs.push(
      yieldToOthers().then(async () => {
        log.push(job);
        await spendSlices(2);
        log.push(job);
      }),
    );
    await setImmediate();
  }
  await Promise.all(jobs);
  expect(log).toEqual(jobs.flatMap((_, job) => [job, job]));
});

test("bulk work goes on under decisions that never stop or never end", async () => {
  let decisions = 0;
  const reading = setInterval(() => withPriority(new Promise(() => decisions++)), 1);
  await expect.poll(() => decisions).toBeGreaterThan(0);
  const finished = yieldToOthers().then(() => spendSlices(50));
  await expect(finished.finally(() => clearInterval(reading))).resolves.toBeUndefined();
});
