import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { runCli, SECRET_KEY, startServer, tempFolder } from "../support/server.ts";

test("the demo's tour is true, its traffic is live, and it leaves nothing behind", async () => {
  const cwd = tempFolder();
  const demo = await startServer({ cwd, command: ["demo"], env: { TMPDIR: cwd } });
  expect(await demo.profile("anonymous_id:phone-1")).toMatchObject({
    attributes: { sessions_last_week: 6 },
    audiences: [],
  });

  const [, url, login] = /curl (\S+) -d '(.+)'/.exec(demo.output.stdout) ?? [];
  await fetch(url, { method: "POST", body: login });
  expect(await demo.profile("anonymous_id:phone-1")).toMatchObject({
    attributes: { sessions_last_week: 12 },
    audiences: ["hesitant_regular", "gold", "lapsed"],
  });

  expect(demo.output.stdout).toContain(`${demo.url}/#key=${SECRET_KEY}`);
  expect(demo.output.stderr).not.toContain(SECRET_KEY);

  const stored = async () => (await demo.json("/status")).events.stored;
  await expect.poll(stored, { timeout: 30_000 }).toBeGreaterThan(await stored());
  expect((await demo.stop("SIGINT")).code).toBe(0);
  expect(readdirSync(cwd)).toEqual([]);
});

test("the demo will not mix its shoppers into a real store", async () => {
  const server = await startServer();
  await server.send({ type: "page", userId: "42" });
  await server.stop();
  const { code, stderr } = await runCli(["demo", "--port", "0", "--data", "backstitch-data"], {
    cwd: server.cwd,
  });
  expect([code, stderr]).toEqual([1, expect.stringContaining("use a new store")]);
});
