import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { mustWait, myTurn, myTurnAgain, withRightOfWay } from "./turns.ts";

async function spendSlices(count: number) {
  for (let slice = 0; slice < count; slice++) {
    while (!mustWait());
    await myTurnAgain();
  }
}

test("bulk work runs one piece at a time, in order, whatever reads come between", async () => {
  const log = [];
  const jobs = [];
  for (let job = 0; job < 30; job++) {
    if (job % 4 === 0) withRightOfWay(setImmediate());
    jobs.push(
      myTurn().then(async () => {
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

test("bulk work goes on under reads that never stop or never end", async () => {
  let reads = 0;
  const reading = setInterval(() => withRightOfWay(new Promise(() => reads++)), 1);
  await expect.poll(() => reads).toBeGreaterThan(0);
  const finished = myTurn().then(() => spendSlices(50));
  await expect(finished.finally(() => clearInterval(reading))).resolves.toBeUndefined();
});
