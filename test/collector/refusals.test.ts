import { expect, test } from "vitest";
import { startServer } from "../support/server.ts";

const TP2 = "/com.snowplowanalytics.snowplow/tp2";

test("requests that are refused whole are counted by cause, and a rejected event is not among them", async () => {
  const server = await startServer({
    config: { write_keys: { web: "web-key" }, snowplow: { app_ids: ["shop"] } },
  });
  const huge = " ".repeat(6 * 2 ** 20);
  await server.post("/v1/batch", { writeKey: "wrong", batch: [] });
  await fetch(`${server.url}/v1/projects/wrong/settings`);
  for (const path of ["/v1/track", TP2]) await server.post(path, huge);
  await server.post("/v1/track", "{}", { "content-encoding": "gzip" });
  await server.post("/v1/track", "{");
  for (const path of ["/v1/tracks", "/batch", "/api/nothing"]) await server.post(path, {});
  await server.post("/v1/track", { writeKey: "web-key", event: "No identifier" });

  const { refusals } = await server.json("/status");
  expect(Object.fromEntries(refusals.map(({ cause, count }) => [cause, count]))).toEqual({
    write_key: 2,
    too_large: 2,
    bad_encoding: 1,
    bad_body: 1,
    unknown_path: 2,
  });
  expect(await (await server.api("/metrics")).text()).toContain(
    'refused_requests_total{cause="write_key"} 2',
  );
});

test("an event with no usable identifier is told which field to send, or what is wrong with the value", async () => {
  const server = await startServer({ config: { identity: { ignore: ["tester"] } } });
  const causeOf = async (path: string, body: object) => (await (await server.post(path, body)).json()).detail;
  for (const [fields, cause] of [
    [{}, 'it has no "userId" or "anonymousId".'],
    [{ user_id: "7" }, 'Send "user_id" as "userId".'],
    [{ anonymousID: "7" }, 'Send "anonymousID" as "anonymousId".'],
    [{ userId: "7".repeat(3000) }, "its user_id is longer than 256 characters."],
    [{ userId: { id: 7 } }, "is neither text nor a number."],
    [{ userId: "a\u0007b" }, "has a control character"],
    [{ userId: "{{user}}" }, "was never filled in."],
    [{ userId: "Tester" }, "is listed in identity.ignore."],
    [{ userId: "null" }, 'is a junk value, such as "null"'],
  ] as const)
    expect(await causeOf("/v1/page", fields)).toContain(cause);
  expect(await causeOf(TP2, { data: [{ e: "pv", p: "srv" }] })).toContain('"uid"');
});
