import { expect, test } from "vitest";
import { compileConfig } from "../../src/core/config/config.ts";
import { identify } from "../support/messages.ts";
import { MINUTE, Stage } from "../support/stage.ts";

test("a quiet audience keeps its latest changes, however busy another is", async () => {
  const stage = await Stage.start(
    compileConfig({ audiences: { quiet: "traits.quiet", busy: "traits.busy" } }),
  );
  await stage.send(identify("ann", { quiet: true }));
  await stage.send(identify("ann", { quiet: false }));
  // Each of these is a page of the feed.
  for (let turn = 0; turn < 520; turn++)
    await stage.send(identify(`u${turn % 50}`, { busy: turn % 100 < 50 }));
  await stage.send(identify("ann", { quiet: true }));

  const latest = await stage.engine.feed.latestOf("quiet", 10);
  expect(latest.map(({ type }) => type)).toEqual(["entered", "exited", "entered"]);
  expect(latest[0]).not.toHaveProperty("earlierPage");
  expect(await stage.engine.feed.latestOf("busy", 1000)).toHaveLength(520);
});

test("a new audience is building until every profile has been computed, and has no size on record meanwhile", async () => {
  const stage = await Stage.start(compileConfig({}));
  await stage.send(identify("ann"));
  await stage.reopen(compileConfig({ audiences: { everyone: "true" } }));
  const progress = async () => [
    await stage.engine.lists.isBuilding(),
    [...new Set((await stage.engine.sizeHistory("everyone", "24h")).map(({ size }) => size))],
  ];
  expect(await progress()).toEqual([true, []]);
  await stage.wait(MINUTE);
  expect(await progress()).toEqual([false, [1]]);
});
