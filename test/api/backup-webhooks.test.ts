import { join } from "node:path";
import { expect, test } from "vitest";
import { identify, track } from "../support/messages.ts";
import { command } from "../support/operator.ts";
import { EVENTUALLY, startReceiver } from "../support/receiver.ts";
import { startServer } from "../support/server.ts";

test("webhooks that an outage held up are sent after a restore, with the same ids and bodies", async () => {
  const receiver = await startReceiver({
    down: (response) => response.writeHead(503, { "retry-after": "3600" }).end(),
  });
  const configFor = (endpoint: string) => ({
    actions: { welcome: { on: { event: "Joined" }, cap: { count: 1 }, webhook: receiver.webhook(endpoint) } },
  });
  const sentTo = (endpoint: string) =>
    receiver
      .at(endpoint)
      .map(({ id, message }) => JSON.stringify([id, message]))
      .sort();
  const source = await startServer({ config: configFor("down") });
  // This person's webhook is 3 MB, and over 5 MB once it is escaped in a backup.
  for (let index = 0; index < 120; index += 40)
    await source.send(
      ...Array.from({ length: 40 }, (_, each) =>
        identify("u0", { [index + each]: `😀${'"'.repeat(12_500)}` }),
      ),
    );
  const joins = Array.from({ length: 20 }, (_, index) => track(`u${index}`, "Joined"));
  await source.send(...joins);
  const file = join(source.cwd, "shop.backup");
  expect(await command(source, "backup", file)).toMatchObject({ code: 0, stderr: "" });
  await expect.poll(() => receiver.at("down").length, EVENTUALLY).toBe(20);
  await source.stop();

  const target = await startServer({ config: configFor("up") });
  expect(await command(target, "restore", file)).toMatchObject({ code: 0, stderr: "" });
  await target.send(...joins);
  await expect
    .poll(() => target.json("/status"), EVENTUALLY)
    .toMatchObject({ backlog: 0, deliveries: { pending: 0, failed: 0 } });
  expect(receiver.at("up")).toHaveLength(20);
  expect(sentTo("up")).toEqual(sentTo("down"));
});
