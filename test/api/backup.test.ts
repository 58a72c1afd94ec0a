import { once } from "node:events";
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { createServer, request } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import { expect, onTestFinished, test } from "vitest";
import { identify, login, page } from "../support/messages.ts";
import { command, correct, erase, type Server } from "../support/operator.ts";
import { startServer } from "../support/server.ts";
import { backUpShop } from "../support/shop-backup.ts";
import { findStored } from "../support/stored-text.ts";

const refusal = (words: string) => ({ code: 1, stdout: "", stderr: expect.stringContaining(words) });

/** A way to the server that breaks in the middle of the answer to one request. */
async function breakingAt(last: number, { url, cwd }: Server) {
  let count = 0;
  const proxy = createServer((incoming, outgoing) => {
    const { method, headers } = incoming;
    const isLast = ++count === last;
    const onward = request(url + incoming.url, { method, headers }, (answer) => {
      outgoing.writeHead(answer.statusCode, answer.headers);
      if (!isLast) return void answer.pipe(outgoing);
      answer.once("data", (bytes) => outgoing.write(bytes.subarray(0, 5), () => outgoing.destroy()));
    });
    incoming.pipe(onward);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => proxy.close().closeAllConnections());
  return { cwd, url: `http://127.0.0.1:${(proxy.address() as AddressInfo).port}` };
}

test("a backup under load restores whole, even at the second try, and what is unsafe is refused", async () => {
  const { source, config, file, expectRestoredIn } = await backUpShop();
  const bytes = readFileSync(file);
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect(await command(source, "backup", file)).toEqual(refusal("exists already"));
  expect(readFileSync(file).equals(bytes)).toBe(true);
  expect(await command(await breakingAt(1, source), "backup", "broken")).toEqual(refusal("nothing was kept"));
  expect(readdirSync(source.cwd).filter((name) => name.startsWith("broken"))).toEqual([]);
  expect(await command(source, "restore", file)).toEqual(refusal("not empty"));
  await source.stop();

  let target = await startServer({ config });
  const text = gunzipSync(bytes).toString();
  expect(text).not.toContain("gone@example.com");
  expect(text).not.toMatch(/[\u2028\u2029]/);
  const lines = text.split("\n");
  const damaged = {
    cut: bytes.subarray(0, -4),
    "no-trailer": gzipSync(lines.slice(0, -2).join("\n")),
    "row-missing": gzipSync(lines.toSpliced(3, 1).join("\n")),
    other: "timezone: UTC\n",
  };
  for (const [name, content] of Object.entries(damaged)) {
    writeFileSync(join(target.cwd, name), content);
    expect(await command(target, "restore", name)).toEqual(refusal(`${name} is cut off or damaged`));
  }
  expect(await command(target, "restore", "missing")).toEqual(refusal("no such file"));
  expect(await command(target, "restore", ".")).toEqual(refusal("is a folder"));
  expect(await target.json("/identity")).toMatchObject({ identifiers: 0 });

  expect(await command(await breakingAt(3, target), "restore", file)).toEqual(refusal("same command again"));
  await target.stop("SIGKILL");
  target = await startServer({ cwd: target.cwd });
  expect((await target.json("/status")).restoring).toBe(true);
  expect(await command(target, "backup", "half")).toEqual(refusal("restore"));
  expect(await command(target, "restore", file)).toMatchObject({ code: 0, stderr: "" });
  expect(await target.json("/status")).not.toHaveProperty("restoring");
  await expectRestoredIn(target);
  expect(await command(target, "restore", file)).toEqual(refusal("not empty"));
});

test("a store whose only person was erased is not empty, as a restore would forget the erasure", async () => {
  const server = await startServer();
  expect(await command(server, "backup", "empty")).toMatchObject({ code: 0 });
  await server.send({ type: "page", userId: "gone" });
  await erase(server, "user_id:gone");
  await server.settled();
  expect(await command(server, "restore", "empty")).toEqual(refusal("not empty"));
});

test("a restore under other identity types files the events anew, and keeps the corrections that still apply", async () => {
  const source = await startServer();
  await source.send(
    identify({ userId: "ann-account", context: { device: { id: "handset" } } }, { phone: "555" }),
    identify({ anonymousId: "till" }, { phone: "555" }),
    login("ann-again", "borrowed"),
    page({ anonymousId: "borrowed" }),
    page({ context: { device: { id: "lone" } } }),
  );
  await correct(source, "POST", "/merges", "user_id:ann-account", "user_id:ann-again");
  await correct(source, "POST", "/unlinks", "user_id:ann-again", "anonymous_id:borrowed");
  await correct(source, "POST", "/unlinks", "user_id:ann-account", "device_id:handset");
  const ann = await source.profile("user_id:ann-account");
  const file = join(source.cwd, "backup");
  await command(source, "backup", file);
  await source.stop();

  const types = [
    { name: "user_id" },
    { name: "phone", kind: "contact", from: "traits.phone" },
    { name: "anonymous_id" },
  ];
  const target = await startServer({ config: { identity: { types } } });
  expect((await command(target, "restore", file)).stdout).toMatch(
    /^Restored 4 events.*identity types.*\n1 .*left out/s,
  );
  const refiled = await target.profile("anonymous_id:till");
  expect([ann.eventCount, refiled.eventCount, refiled.id]).toEqual([2, 3, ann.id]);
  expect(refiled.identifiers.map(({ value }) => value)).toEqual(["ann-account", "ann-again", "555", "till"]);
  expect((await target.profile("anonymous_id:borrowed")).eventCount).toBe(1);

  // Half of the unlink from a type that is gone would be beyond an erasure's reach.
  await erase(target, ann.id);
  await target.settled();
  expect(await findStored(target.cwd, ["ann-account", "ann-again"])).toEqual({});
});
