import { expect, test } from "vitest";
import { compileConfig } from "../../src/core/config/config.ts";
import { withNamespace } from "../support/harness.ts";
import { changesOf } from "../support/memberships.ts";
import { track } from "../support/messages.ts";
import { Stage } from "../support/stage.ts";

const ignoring = (ignore: string[]) =>
  compileConfig(
    withNamespace({
      identity: { ignore },
      attributes: { spend: { event: "Order", aggregate: "sum", of: "properties.total" } },
      audiences: { small: "spend == 1", large: "spend > 1" },
    }),
  );
const order = (userId: string, total: number) => track(userId, "Order", { total });
const changesIn = async ({ engine }: Stage) =>
  (await changesOf(engine)).map(({ type, audience }) => `${type} ${audience}`);

test("someone who is ignored before their first event is handled joins no list, until they no longer are", async () => {
  const stage = await Stage.start(ignoring([]));
  await stage.receive([order("ann", 1)]);
  await stage.restart(ignoring(["ann"]));
  expect(await changesIn(stage)).toEqual([]);

  await stage.restart(ignoring([]));
  await stage.send(order("ann", 1));
  expect(await changesIn(stage)).toEqual(["entered small", "exited small", "entered large"]);
});
