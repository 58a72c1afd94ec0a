import { expect, test } from "vitest";
import { compileConfig } from "../../src/core/config/config.ts";
import { DAY, HOUR, MINUTE, Stage } from "../support/stage.ts";

test("sizes are kept by the minute for a day, and by the hour for longer", async () => {
  const stage = await Stage.start(compileConfig({ audiences: { members: "traits.member" } }));
  const sizes = async (span) => (await stage.engine.sizeHistory("members", span)).map(({ size }) => size);
  for (const [userId, waitMs] of Object.entries({ A: MINUTE, B: MINUTE, C: HOUR })) {
    await stage.send({ type: "identify", userId, traits: { member: true } });
    await stage.wait(waitMs);
  }
  expect([await sizes("24h"), await sizes("90d")]).toEqual([
    [0, 1, 2, 3],
    [0, 3],
  ]);
  await stage.restart();
  await stage.wait(DAY - MINUTE);
  expect([await sizes("24h"), await sizes("90d")]).toEqual([
    [3, 3],
    [0, 3, 3],
  ]);
});
