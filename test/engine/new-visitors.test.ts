import { expect, test } from "vitest";
import { compileConfig } from "../../src/core/config/config.ts";
import { withNamespace } from "../support/harness.ts";
import { changesOf } from "../support/memberships.ts";
import { track } from "../support/messages.ts";
import { SIGNING_SECRET } from "../support/receiver.ts";
import { Stage } from "../support/stage.ts";
import { IS_EMBEDDED } from "../support/test-store.ts";

const ignoring = (ignore: string[]) =>
  compileConfig(
    withNamespace({
      identity: { ignore },
      attributes: { spend: { event: "Order", aggregate: "sum", of: "properties.total" } },
      audiences: { small: "spend == 1", large: "spend > 1" },
      // A webhook makes the steps small.
      actions: {
        unused: { on: { event: "Other" }, webhook: { url: "http://127.0.0.1/", secret: SIGNING_SECRET } },
      },
    }),
  );
const order = (userId: string, total: number) => track(userId, "Order", { total });
const changesIn = async ({ engine }: Stage) =>
  (await changesOf(engine)).map(({ type, audience }) => `${type} ${audience}`);

test("someone who is ignored before their first event is handled joins no list, until they no longer are", async () => {
  const stage = await Stage.start(ignoring([]));
  // With several steps of work ahead of it, Ann's event is reached after the sweep for the new rules has ended.
  await stage.receive(Array.from({ length: IS_EMBEDDED ? 1000 : 10 }, (_, index) => order(`u${index}`, 0)));
  await stage.receive([order("ann", 1)]);
  await stage.restart(ignoring(["ann"]));
  expect(await changesIn(stage)).toEqual([]);

  await stage.restart(ignoring([]));
  await stage.send(order("ann", 1));
  expect(await changesIn(stage)).toEqual(["entered small", "exited small", "entered large"]);
});
