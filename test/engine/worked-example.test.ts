import { expect, test } from "vitest";
import { compileConfig } from "../../src/core/config/config.ts";
import { withNamespace } from "../support/harness.ts";
import { login, page, track } from "../support/messages.ts";
import { Stage } from "../support/stage.ts";

const webhook = { url: "http://127.0.0.1/hooks", secret: "c2VjcmV0" };

test("the merge and the split in ARCHITECTURE.md go as it says", async () => {
  const stage = await Stage.start(
    compileConfig(
      withNamespace({
        attributes: { views: { event: "page", aggregate: "count" } },
        audiences: { browsers: "views >= 2" },
        actions: {
          entered: { on: { entered: "browsers" }, webhook },
          exited: { on: { exited: "browsers" }, webhook },
        },
      }),
    ),
  );
  const { feed, profiles } = stage.engine;
  await stage.send(page({ anonymousId: "c" }), page({ anonymousId: "c" }), track("A", "Order"));
  expect(stage.webhooks()).toMatchObject([{ type: "entered", user: "c" }]);
  const names = { [(await profiles.read("anonymous_id:c")).id]: "c", [(await stage.profile("A")).id]: "A" };
  const cursor = await feed.cursorAt("latest");
  const newChanges = async () => {
    const changes = [];
    for await (const { profile, type } of feed.read(cursor)) changes.push(`${names[profile]} ${type}`);
    return changes.sort();
  };

  await stage.send(login("A", "c"));
  expect(await newChanges()).toEqual(["A entered", "c exited", "c merged"]);
  expect(stage.webhooks()).toEqual([]);

  await stage.send(login("B", "c"));
  expect(await newChanges()).toEqual(["A exited", "A split", "c entered"]);
  expect(stage.webhooks()).toEqual([]);
});
