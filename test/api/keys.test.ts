import { expect, test } from "vitest";
import { rightsFor } from "../../src/api/operation.ts";
import { OPERATIONS } from "../../src/api/operations.ts";
import { RIGHTS } from "../../src/core/config/keys.ts";
import { parseConfig } from "../../src/core/config/yaml.ts";
import { page } from "../support/messages.ts";
import { ask } from "../support/operator.ts";
import { startServer } from "../support/server.ts";

const keyOf = (name: string) => `a-long-enough-key-${name}`;
const named = (name: string, can: readonly string[]) => [name, { key: keyOf(name), can }];

test("every operation refuses a key that lacks only one of its rights", async () => {
  const keys = Object.fromEntries(
    RIGHTS.map((right) =>
      named(
        `no-${right}`,
        RIGHTS.filter((each) => each !== right),
      ),
    ),
  );
  const server = await startServer({ config: { keys } });
  await server.send(page("ann"));
  const operations = Object.entries(OPERATIONS).filter(([, { path }]) => path.startsWith("/api/"));
  expect(operations.length).toBeGreaterThan(35);
  for (const [id, operation] of operations) {
    const path = operation.path
      .slice("/api".length)
      .replace(":ref", "user_id:ann")
      .replace(/\/:\w+/g, "/x");
    expect(rightsFor(operation), id).not.toEqual([]);
    for (const right of rightsFor(operation))
      expect(await ask(server, operation.method, path, undefined, keyOf(`no-${right}`)), id).toMatchObject({
        status: 403,
        body: { detail: expect.stringContaining(`"no-${right}" lacks the right "${right}"`) },
      });
  }
  expect(await server.profile("user_id:ann")).toBeDefined();
});

test("a key needs only its own rights, is told its name, and is the actor in the audit list", async () => {
  const keys = Object.fromEntries([named("maria", ["correct", "read"]), named("privacy", ["erase"])]);
  const server = await startServer({ config: { keys } });
  await server.send(page("ann"), page("bob"));
  const pair = { identifiers: ["user_id:ann", "user_id:bob"] };
  expect((await ask(server, "GET", "/config", undefined, keyOf("maria"))).body.key).toEqual({
    name: "maria",
    rights: ["read", "correct"],
  });

  await ask(server, "POST", "/merges", pair, keyOf("maria"));
  await ask(server, "DELETE", "/merges", pair);
  await ask(server, "DELETE", "/profiles/user_id:ann", undefined, keyOf("privacy"));
  expect((await server.json("/audit")).audit).toMatchObject([
    { action: "erase", actor: "privacy" },
    { action: "undo merge", actor: "secret key" },
    { action: "merge", actor: "maria" },
  ]);
});

const KEY = "hush-hush-hush-hush";

test.each([
  ["keys: { a: { key: hush, can: read } }", /keys\.a\.key.*at least 16 characters/],
  [`keys: { a: { key: ${KEY}-é, can: read } }`, /keys\.a\.key.*ASCII/],
  [`keys: { a: { key: ${KEY}, can: [reed] } }`, /keys\.a\.can.*"read"/],
  [`keys: { a: { key: ${KEY} } }`, /keys\.a.*can/],
  ["keys: { a: { can: read } }", /keys\.a.*key/],
  [`keys: { a: ${KEY} }`, /keys\.a/],
  [`keys: ${KEY}`, /keys/],
  [`keys: [${KEY}]`, /keys/],
  [`read_keys: ${KEY}`, /read_keys/],
  [`keys: { a: { key: ${KEY}, can: read }, b: { key: ${KEY}, can: erase } }`, /keys\.b.*same key as a/],
  [`keys: { a: { key: ${KEY}, can: read } }\nread_keys: { b: ${KEY} }`, /keys\.a.*same key as b/],
  [
    `keys: { a: { key: ${KEY}, can: read } }\nread_keys: { a: ${KEY}-2 }`,
    /keys\.a.*another key has this name/,
  ],
  [`keys: { secret key: { key: ${KEY}, can: read } }`, /another key has this name/],
])("%j is refused with its cause, and without the key", (text, cause) => {
  const parse = () => parseConfig(text, "backstitch.yaml", {});
  expect(parse).toThrow(cause);
  expect(parse).not.toThrow(/hush/);
});
