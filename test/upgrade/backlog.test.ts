import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { compileConfig } from "../../src/core/config/config.ts";
import { changesOf } from "../support/memberships.ts";
import { MemoryStore } from "../support/memory-store.ts";
import { fixtureFile, Upgraded } from "./fixture.ts";

const { config, rows } = JSON.parse(readFileSync(fixtureFile("backlog.json"), "utf8"));

test("work that the released version left unfinished is done, and fires what it should", async () => {
  const store = new MemoryStore();
  await store.write(rows);
  const shop = await Upgraded.open(store, compileConfig(config));
  await shop.settle();
  const sent = shop.webhooks.map(
    ({ action, body }) => `${action} ${JSON.parse(body).data.profile.identifiers[0].value}`,
  );
  expect(sent.sort()).toEqual(["ping ann", "promoted ann", "promoted cy"]);
  expect(await shop.engine.lists.sizes()).toEqual([{ name: "vip", size: 3 }]);
  expect((await changesOf(shop.engine)).map(({ type }) => type)).toContain("erased");
});
