import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { compileConfig } from "../../src/core/config/config.ts";
import { openEngine } from "../../src/engine/engine.ts";
import { segmentBatch } from "../../src/protocols/segment.ts";
import { rowsOf } from "../support/harness.ts";
import { MemoryStore } from "../support/memory-store.ts";
import { track } from "../support/messages.ts";
import { decideOn } from "../support/test-engine.ts";
import { fixtureFile } from "./fixture.ts";

const { config, now, rows, backup } = JSON.parse(readFileSync(fixtureFile("corners.json"), "utf8"));

test.each(["store", "backup"])(
  "an old %s keeps its caps and unlinks, and leaks no erased person",
  async (from) => {
    const store = new MemoryStore();
    if (from === "store") await store.write(rows);
    const engine = await openEngine(store, compileConfig(config), () => now);
    if (from === "backup") {
      const [header, ...lines] = backup.trim().split("\n").map(JSON.parse);
      await engine.restorer.begin(header);
      await engine.restorer.add(header.id, lines.slice(0, -1));
      await engine.restorer.finish(header.id);
    }
    const ask = async (message: object) => {
      const arrivals = segmentBatch(
        { batch: [track(message, "Asked")] },
        { receivedAt: now, source: "default" },
      );
      return decideOn(engine, arrivals, now);
    };

    expect(await ask({ anonymousId: "lent", messageId: "asked" })).toEqual([{ name: "gift", payload: null }]);
    expect((await engine.profiles.read("phone:447700")).eventCount).toBe(2);
    expect(await ask({ anonymousId: "caller" })).toEqual([]);
    expect((await engine.profiles.read("user_id:bob")).identifiers).toMatchObject([{ value: "bob" }]);

    await engine.erase("anonymous_id:stranger");
    expect(
      [JSON.stringify(rows), JSON.stringify(await rowsOf(store, "firings"))].map((text) =>
        text.includes("name-of-"),
      ),
    ).toEqual([true, false]);
  },
);

test.each([1, 4])("a backup of format %i is refused", async (backstitchBackup) => {
  const engine = await openEngine(new MemoryStore(), compileConfig(config), () => now);
  const header = { ...JSON.parse(backup.split("\n")[0]), backstitchBackup };
  await expect(engine.restorer.begin(header)).rejects.toThrow("reads formats 2 to 3");
});
