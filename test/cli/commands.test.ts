import { readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { CLI, runCli, startServer, tempFolder } from "../support/server.ts";

const NO_KEY = { BACKSTITCH_SECRET_KEY: undefined };

test("init, check, serve and profile work together with no options", async () => {
  const cwd = tempFolder();
  expect(await runCli(["init"], { cwd })).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("Wrote backstitch.yaml"),
  });
  expect((await runCli(["check"], { cwd })).stdout).toContain("backstitch.yaml is valid");

  const server = await startServer({ cwd, env: NO_KEY });
  const keyFile = join(cwd, "backstitch-data", "secret.key");
  expect([statSync(keyFile).mode & 0o777, statSync(join(cwd, "backstitch-data")).mode & 0o777]).toEqual([
    0o600, 0o700,
  ]);
  await server.send({ type: "track", event: "Order Completed", userId: "42", properties: { total: 1000 } });

  const options = { cwd, env: { ...NO_KEY, BACKSTITCH_URL: server.url } };
  expect((await runCli(["profile", "user_id:42"], options)).stdout).toMatch(/tier +"gold"/);
  const { stdout } = await runCli(["profile", "user_id:42", "--json", "--at", "2999-01-01"], options);
  expect(JSON.parse(stdout)).toMatchObject({ attributes: { orders_30d: 0 }, audiences: ["lapsed_gold"] });

  const key = readFileSync(keyFile, "utf8").trim();
  const ended = await server.stop();
  expect(ended).toMatchObject({ code: 0, stdout: `listening on ${server.url}\n` });
  expect(ended.stderr).not.toContain(key);
  await startServer({ cwd, env: NO_KEY });
  expect(readFileSync(keyFile, "utf8").trim()).toBe(key);
});

test("the starter configuration is valid with its examples uncommented", async () => {
  const cwd = tempFolder();
  await runCli(["init"], { cwd });
  const file = join(cwd, "backstitch.yaml");
  writeFileSync(file, readFileSync(file, "utf8").replace(/^# (?=[a-z_]+:| )/gm, ""));
  const env = { WEB_WRITE_KEY: "k", CRM_SECRET: "whsec_c2VjcmV0" };
  expect((await runCli(["check"], { cwd, env })).stdout).toContain("user_id, email, phone, anonymous_id");
});

test("a profile's text cannot drive the terminal", async () => {
  const server = await startServer();
  const traits = { "\u001b[2Jkey": "\u009b31m\u202e" };
  await server.send({ type: "identify", userId: "42", traits });
  const show = (...options: string[]) =>
    runCli(["profile", "user_id:42", "--url", server.url, ...options], { cwd: server.cwd });
  expect((await show()).stdout).toContain(String.raw`\u001b[2Jkey  "\u009b31m\u202e"`);
  expect(JSON.parse((await show("--json")).stdout).traits).toEqual(traits);
});

test("each failure is one message and a non-zero exit", async () => {
  const server = await startServer({ config: "timezone: UTC" });
  const { cwd, url } = server;
  writeFileSync(join(cwd, "typo.yaml"), "\ufeff# saved on Windows\r\ntimezon: UTC\r\n");
  const cases = [
    [
      ["check", "--config", "typo.yaml"],
      'typo.yaml:2: timezon: unknown option "timezon". Did you mean "timezone"?',
    ],
    [["serve", "--config", "absent.yaml"], "There is no absent.yaml"],
    [["init"], "backstitch.yaml exists already"],
    [["serve", "--data", "other", "--port", new URL(url).port], "another program is using it"],
    [["serve", "--data", "typo.yaml"], "typo.yaml"],
    [["serve", "--port", "http"], "A port is a whole number"],
    [["serve", "--role", "api"], "--role needs a store that servers can share"],
    [["profile", "user_id:42", "--url", url], 'No profile has "user_id:42"'],
  ];
  for (const [args, message] of cases) {
    const { code, stdout, stderr } = await runCli(args, { cwd });
    expect([code, stdout, stderr.trim().split("\n")]).toEqual([1, "", [expect.stringContaining(message)]]);
  }
  await server.stop();
  expect((await runCli(["profile", "user_id:42", "--url", url], { cwd })).stderr).toContain(
    `Cannot reach ${url}`,
  );
});

test("an installed server suggests commands by its installed name", async () => {
  const installed = join(tempFolder(), "backstitch");
  symlinkSync(CLI, installed);
  // The wrapper is given Node, the script and the arguments, and puts the link in the script's place.
  const server = await startServer({
    wrapper: ["sh", "-c", 'node=$1; shift 2; exec "$node" "$0" "$@"', installed],
  });
  expect((await server.stop()).stderr).toContain("\n  backstitch profile user_id:42");
});
