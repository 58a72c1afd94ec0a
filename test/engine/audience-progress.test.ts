import { expect, test } from "vitest";
import { compileConfig } from "../../src/core/config/config.ts";
import { latestChanges } from "../../src/engine/audiences/latest-changes.ts";
import { JournalRows } from "../../src/engine/storage/journal-rows.ts";
import { journalOfShard } from "../../src/engine/storage/shard-states.ts";
import { ShardTransaction } from "../../src/engine/storage/shard-transaction.ts";
import { MemoryStore } from "../support/memory-store.ts";
import { identify } from "../support/messages.ts";
import { MINUTE, Stage } from "../support/stage.ts";

test("a quiet audience keeps its latest changes, however busy another is", async () => {
  const store = new MemoryStore();
  const journal = new JournalRows(store, journalOfShard(0));
  const writePage = async (audience: string, type: "entered" | "exited") => {
    const before = await journal.readState();
    const transaction = new ShardTransaction(store, 0, before, before.feedPages);
    transaction.announce({ type, audience, profile: "ann", cause: "event" });
    await journal.writeAtOnce({ effects: transaction.finish(), state: transaction.state }, []);
  };
  for (const type of ["entered", "exited", "entered"] as const) {
    await writePage("quiet", type);
    for (let page = 0; page < 600; page++) await writePage("busy", page % 2 ? "exited" : "entered");
  }

  const parts = { store, coordinator: { shardCount: 1 }, erased: { isEmpty: true, timeOf: () => 0 } };
  const latest = await latestChanges(parts, "quiet", 10);
  expect(latest.map(({ type }) => type)).toEqual(["entered", "exited", "entered"]);
  expect(latest[0]).not.toHaveProperty("earlierPage");
  expect(await latestChanges(parts, "busy", 2000)).toHaveLength(1800);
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
