import { expect, test } from "vitest";
import { runCli, startServer } from "../support/server.ts";

test("an export with --at gives the profiles and the audience of that time", async () => {
  const server = await startServer({
    config: {
      attributes: { spend: { aggregate: "sum", of: "properties.total", window: "30d" } },
      audiences: { big: "spend >= 100" },
    },
  });
  const order = (userId, timestamp, total) => ({
    type: "track",
    event: "Order",
    userId,
    timestamp,
    properties: { total },
  });
  await server.send(
    order("ann", "2024-08-20", 100),
    order("ann", "2024-09-02", 7),
    order("bob", "2024-08-31", 5),
    order("cy", "2024-09-02", 500),
  );
  const run = (...words: string[]) => runCli(["export", ...words, "--url", server.url], { cwd: server.cwd });
  const exported = async (...options: string[]) => {
    const { stdout } = await run("profiles", "--at", "2024-09-01T02:00+02:00", ...options);
    const profiles = stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    return Object.fromEntries(
      profiles.map(({ identifiers, attributes }) => [identifiers[0].value, attributes.spend]),
    );
  };
  expect(await exported()).toEqual({ ann: 100, bob: 5 });
  expect(await exported("--audience", "big")).toEqual({ ann: 100 });
  expect(await run("events", "--at", "2024-09-01")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("export profiles"),
  });
});
