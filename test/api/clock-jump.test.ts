import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { track } from "../support/messages.ts";
import { erase, feedOf } from "../support/operator.ts";
import { EVENTUALLY } from "../support/receiver.ts";
import { startServer, tempFolder } from "../support/server.ts";

/** The server's system clock is a year ahead while its folder has a file named `ahead`. */
const JUMPING_CLOCK = `
  import { existsSync } from "node:fs";
  const RealDate = Date;
  const now = () => RealDate.now() + (existsSync("ahead") ? 365 * 86_400_000 : 0);
  globalThis.Date = new Proxy(RealDate, {
    construct: (_, args) => (args.length > 0 ? new RealDate(...args) : new RealDate(now())),
    get: (_, name) => (name === "now" ? now : RealDate[name]),
  });
`;

test("a system clock that jumps a year and comes back changes nothing, and is logged", async () => {
  const cwd = tempFolder();
  writeFileSync(join(cwd, "clock.mjs"), JUMPING_CLOCK);
  const server = await startServer({
    cwd,
    env: { NODE_OPTIONS: `--import ${pathToFileURL(join(cwd, "clock.mjs"))}` },
    config: {
      retention: "30d",
      attributes: { orders: { event: "Order", aggregate: "count", window: "7d" } },
      audiences: { buyers: "orders > 0" },
    },
  });
  const logged = (text: string) => expect.poll(() => server.output.stderr, EVENTUALLY).toContain(text);
  await server.send(track("ann", "Order"));
  writeFileSync(join(cwd, "ahead"), "");
  await logged("The system clock has jumped 31536000 s forward");
  await server.send(track("ann", "Order"), track("bob", "Page"));
  await erase(server, "user_id:bob");
  await server.settled();
  rmSync(join(cwd, "ahead"));
  await logged("The system clock has come back");
  await server.send(track("bob", "Page"));
  await server.settled();

  const ann = await server.profile("user_id:ann");
  expect(ann.attributes.orders).toBe(2);
  expect(Date.parse(ann.lastSeen)).toBeLessThanOrEqual(Date.now());
  expect((await server.profile("user_id:bob")).eventCount).toBe(1);
  expect((await feedOf(server)).filter(({ profile }) => profile === ann.id)).toMatchObject([
    { type: "entered" },
  ]);
});
