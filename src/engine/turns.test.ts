import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { mustWait, myTurn, myTurnAgain } from "./turns.ts";

async function spendSlices(count: number) {
  for (let slice = 0; slice < count; slice++) {
    while (!mustWait());
    await myTurnAgain();
  }
}

test("bulk work runs one piece at a time, in order", async () => {
  const log = [];
  const jobs = [];
  for (let job = 0; job < 30; job++) {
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
