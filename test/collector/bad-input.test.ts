import { once } from "node:events";
import { request } from "node:http";
import { json } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { startServer } from "../support/server.ts";

type Server = Awaited<ReturnType<typeof startServer>>;

const KB = 2 ** 10;
const MB = 2 ** 20;
const TP2 = "/com.snowplowanalytics.snowplow/tp2";
const GZIP = { "content-encoding": "gzip" };

const track = (messageId: string, rest = {}) => ({
  type: "track",
  event: "Seen",
  userId: "ann",
  messageId,
  ...rest,
});
const pageView = (eid: string, rest = {}) => ({ e: "pv", p: "web", tv: "js-4", uid: "ann", eid, ...rest });
const storedIds = async (server: Server) => (await server.events("user_id:ann")).map(({ id }) => id).sort();

async function expectRefusal(answer: Promise<Response>, status: number, cause: RegExp) {
  const response = await answer;
  expect(await response.json()).toMatchObject({ status, detail: expect.stringMatching(cause) });
  expect(response.status).toBe(status);
}

/** Sends the event's JSON text between two good ones, and expects it alone to be rejected. */
async function expectRejectedAlone(server: Server, event: string, cause: RegExp) {
  const [before, after] = [track("before"), track("after")].map((good) => JSON.stringify(good));
  const response = await server.post("/v1/batch", `{"batch":[${before},${event},${after}]}`);
  expect(await response.json()).toEqual({
    success: true,
    accepted: 2,
    rejected: [{ index: 1, reason: expect.stringMatching(cause) }],
  });
  expect(await storedIds(server)).toEqual(["after", "before"]);
}

/** Runs `check` on fresh events, once padding has had them rolled up, and after a restart. */
async function throughRollupAndRestart(
  server: Server,
  check: (server: Server, padding: number) => Promise<void>,
) {
  await check(server, 0);
  await server.settled();
  const { rollupSteps } = await server.json("/status");
  await server.send(...Array.from({ length: 100 }, (_, index) => track(`pad-${index}`, { event: "Pad" })));
  await server.settled();
  expect((await server.json("/status")).rollupSteps).toBeGreaterThan(rollupSteps);
  await check(server, 100);
  await server.stop("SIGKILL");
  await check(await startServer({ cwd: server.cwd }), 100);
}

// Snowplow's trackers would retry a 413 for ever.
describe.for([
  { path: "/v1/track", status: 413, bodyOf: (id: string) => track(id) },
  { path: "/v1/batch", status: 413, bodyOf: (id: string) => ({ batch: [track(id)] }) },
  { path: TP2, status: 400, bodyOf: (id: string) => ({ data: [pageView(id)] }) },
])("a large body on $path", ({ path, status, bodyOf }) => {
  const padded = (id: string, bytes: number) => JSON.stringify(bodyOf(id)).padEnd(bytes);

  test(`is stored at 5 MB, and gets ${status} at one byte more, inflated or not`, async () => {
    const server = await startServer();
    await expectRefusal(server.post(path, padded("over", 5 * MB + 1)), status, /5 MB/);
    await expectRefusal(server.post(path, gzipSync(padded("over", 5 * MB + 1)), GZIP), status, /5 MB/);
    expect((await server.post(path, padded("plain", 5 * MB))).status).toBe(200);
    expect((await server.post(path, gzipSync(padded("zipped", 5 * MB)), GZIP)).status).toBe(200);
    expect(await storedIds(server)).toEqual(["plain", "zipped"]);
  });

  test(`gets ${status} as a gzip bomb`, async () => {
    const server = await startServer();
    // Valid JSON of 4,000 MB, in a body that is itself under the limit.
    const spaces = gzipSync(Buffer.alloc(10 * MB, " "));
    const bomb = Buffer.concat([gzipSync(padded("bomb", 0)), ...Array(400).fill(spaces)]);
    expect(bomb.length).toBeLessThan(5 * MB);
    await expectRefusal(server.post(path, bomb, GZIP), status, /5 MB/);
    await server.send(track("next"));
    expect(await storedIds(server)).toEqual(["next"]);
  });

  test.for([
    { framing: "with Content-Length", headers: { "content-length": 100 * MB }, sentFirst: KB },
    { framing: "chunked", headers: { "transfer-encoding": "chunked" }, sentFirst: 6 * MB },
  ])(`of 100 MB, $framing, gets ${status} before the rest is sent`, async ({ headers, sentFirst }) => {
    const server = await startServer();
    const sending = request(server.url + path, { method: "POST", headers });
    sending.write(padded("huge", sentFirst));
    const [response] = await once(sending, "response");
    expect(response.statusCode).toBe(status);

    // A client that reads nothing until it has sent everything must not meet a reset.
    await once(sending.end(Buffer.alloc(100 * MB - sentFirst, " ")), "finish");
    expect(await json(response)).toMatchObject({ status, detail: expect.stringMatching(/5 MB/) });
    await server.send(track("next"));
    expect(await storedIds(server)).toEqual(["next"]);
  });
});

describe("nesting", () => {
  const lists = (depth: number) => "[".repeat(depth) + "]".repeat(depth);
  const objects = (depth: number) => `${'{"a":'.repeat(depth)}1${"}".repeat(depth)}`;
  /** The event is level 1 and its properties level 2. */
  const nestedTo = (depth: number, nest: typeof lists) =>
    `{"type":"track","event":"Deep","userId":"ann","messageId":"deep","properties":{"a":${nest(depth - 2)}}}`;

  test.for([lists, objects])("32 levels are stored and 33 are not (%o)", async (nest) => {
    const server = await startServer();
    await expectRefusal(server.post("/v1/track", nestedTo(33, nest)), 400, /deeper than 32/);
    await expectRejectedAlone(server, nestedTo(33, nest), /deeper than 32/);

    expect((await server.post("/v1/track", nestedTo(32, nest))).status).toBe(200);
    // The batch's own two levels do not count.
    await server.send({ ...JSON.parse(nestedTo(32, nest)), messageId: "batched" });
    const deep = (await server.events("user_id:ann")).filter(({ event }) => event === "Deep");
    expect(deep.map(({ properties }) => JSON.stringify(properties.a))).toEqual([nest(30), nest(30)]);
  });

  test("one event of 100,000 levels is rejected, and the rest of its batch stored", async () => {
    const server = await startServer();
    await expectRejectedAlone(server, nestedTo(100_000, objects), /deeper than 32/);
    const { rejected } = await server.json("/rejected");
    expect(rejected).toMatchObject([{ raw: expect.stringContaining('"messageId":"deep"') }]);
  });

  test("so is one whose depth is hidden in Snowplow's JSON text", async () => {
    const server = await startServer();
    const ue_pr = `{"data":{"schema":"iglu:com.acme/deep/jsonschema/1-0-0","data":${objects(100_000)}}}`;
    const data = [pageView("before"), pageView("deep", { e: "ue", ue_pr }), pageView("after")];
    expect((await server.post(TP2, { data })).status).toBe(200);
    expect(await storedIds(server)).toEqual(["after", "before"]);
    expect((await server.json("/rejected")).rejected).toMatchObject([
      { reason: expect.stringMatching(/32/) },
    ]);
  });

  test.for(["/v1/track", "/v1/batch", TP2])(
    "a body that is nothing but nesting is 400 on %s",
    async (path) => {
      const server = await startServer();
      for (const body of [lists(1_000_000), objects(500_000), "[".repeat(1_000_000)])
        expect((await server.post(path, body)).status).toBe(400);
      await server.send(track("next"));
      expect(await storedIds(server)).toEqual(["next"]);
    },
  );
});

test.for(["x", "語"])(
  "an event of 512 KB is stored, and one a byte larger is not (filled with %s)",
  async (letter) => {
    const ofSize = (bytes: number) => {
      const room = bytes - JSON.stringify(track("large", { properties: { filler: "" } })).length;
      const width = Buffer.byteLength(letter);
      const filler = letter.repeat(Math.floor(room / width)) + "x".repeat(room % width);
      return track("large", { properties: { filler } });
    };
    const server = await startServer();
    await expectRefusal(server.post("/v1/track", ofSize(512 * KB + 1)), 400, /512 KB/);
    await expectRejectedAlone(server, JSON.stringify(ofSize(512 * KB + 1)), /512 KB/);

    const largest = ofSize(512 * KB);
    expect((await server.post("/v1/track", largest)).status).toBe(200);
    const stored = (await server.events("user_id:ann")).find(({ id }) => id === "large");
    expect(largest).toMatchObject({ properties: stored.properties });
    expect(Object.keys(stored.properties)).toEqual(["filler"]);
  },
);

test("an event may carry 20 identifiers, and not 21", async () => {
  const types = [{ name: "user_id" }, { name: "card", from: "properties.cards" }];
  const server = await startServer({ config: { identity: { types } } });
  const carrying = (count: number) =>
    track("cards", {
      properties: { cards: Array.from({ length: count - 1 }, (_, index) => `card-${index}`) },
    });

  await expectRefusal(server.post("/v1/track", carrying(21)), 400, /more than 20 identifiers/);
  await expectRejectedAlone(server, JSON.stringify(carrying(21)), /more than 20 identifiers/);
  expect(await server.profile("card:card-0")).toBeUndefined();

  await server.send(carrying(20));
  expect((await server.profile("user_id:ann")).identifiers).toHaveLength(20);
});

describe("NUL bytes and lone surrogates", () => {
  // UTF-8 turns either lone surrogate into U+FFFD, and a C string ends at the NUL.
  const texts = ["a", "a\0", "a\0b", "a\ud800", "a\udc00", "a\ufffd"];
  const odd = texts.slice(1);

  test("are kept apart, as sent, in names, properties, traits and keys", async () => {
    const attributes = {
      names: { where: 'event != "Pad" && type == "track"', aggregate: "list", of: "event", order: "oldest" },
      kinds: { aggregate: "distinct", of: "properties.text" },
      kinds_7d: { aggregate: "distinct", of: "properties.text", window: "7d" },
      once_each: { aggregate: "sum", of: "properties.total", once_per: "properties.text" },
      commonest: { aggregate: "top", of: "properties.text" },
    };
    const server = await startServer({ config: { attributes } });
    // With one message id, only their names tell these apart.
    const events = texts.map((text, index) => ({
      ...track("same"),
      event: text,
      properties: { text, total: index + 1, [text]: [text] },
    }));
    const traits = Object.fromEntries(texts.map((text) => [text, `${text}!`]));
    await server.send(...events, { type: "identify", userId: "ann", messageId: "who", traits });

    await throughRollupAndRestart(server, async (server, padding) => {
      await server.send(...events);
      const profile = await server.profile("user_id:ann");
      expect(profile.eventCount).toBe(7 + padding);
      expect(profile.traits).toEqual(traits);
      expect(profile.attributes).toEqual({
        names: texts,
        kinds: 6,
        kinds_7d: 6,
        once_each: 21,
        commonest: texts.toReversed(),
      });
      const stored = (await server.events("user_id:ann")).filter(({ id }) => id === "same").reverse();
      expect(stored.map(({ event, properties }) => ({ event, properties }))).toEqual(
        events.map(({ event, properties }) => ({ event, properties })),
      );
    });
  });

  test("make an identifier or a message id junk", async () => {
    const server = await startServer();
    await server.send({ ...track("own"), userId: "a" });
    for (const text of odd) {
      await expectRefusal(server.post("/v1/track", track("junk", { userId: text })), 400, /identifier/);
      // A junk message id is replaced by a random one, so these are two events.
      await server.send(track(text, { anonymousId: text }), track(text, { anonymousId: text }));
    }

    await throughRollupAndRestart(server, async (server, padding) => {
      expect(await server.profile("user_id:ann")).toMatchObject({
        eventCount: 2 * odd.length + padding,
        identifiers: [{ type: "user_id", value: "ann" }],
      });
      expect((await server.profile("user_id:a")).eventCount).toBe(1);
      expect(await server.profile("user_id:a\0")).toBeUndefined();
      const { rejected } = await server.json("/rejected");
      expect(rejected.map(({ raw }: { raw: string }) => JSON.parse(raw).userId).reverse()).toEqual(odd);
    });
  });

  test("as raw bytes, spoil only their own event", async () => {
    const server = await startServer();
    const batch = [track("good"), track("bad", { userId: "ann\xed\xa0\x80" })];
    const response = await server.post("/v1/batch", Buffer.from(JSON.stringify({ batch }), "latin1"));
    expect(await response.json()).toMatchObject({ accepted: 1, rejected: [{ index: 1 }] });
    expect(await storedIds(server)).toEqual(["good"]);
  });
});

test("__proto__ and constructor are plain data", async () => {
  const server = await startServer({
    config: {
      attributes: {
        protos: { aggregate: "list", of: "properties.__proto__.admin" },
        constructors: { where: "properties.constructor != null", aggregate: "count" },
        inherited: { where: "properties.admin != null", aggregate: "count" },
        names: { where: "properties.total > 0", aggregate: "top", of: "event" },
      },
      audiences: { admins: "traits.admin == true" },
    },
  });
  // In an object literal, `__proto__` would set the prototype.
  const data = JSON.parse('{"__proto__":{"admin":true},"constructor":{"prototype":{"admin":true}}}');
  await server.send(
    track("data", { properties: data, context: data }),
    { type: "identify", userId: "ann", traits: data },
    track("constructor", { event: "__proto__", anonymousId: "__proto__", properties: { total: 2 } }),
    track("__proto__", { event: "constructor", anonymousId: "constructor", properties: { total: 1 } }),
  );
  await expectRefusal(
    server.post("/v1/track", '{"event":"Seen","__proto__":{"userId":"ann"}}'),
    400,
    /identifier/,
  );

  await throughRollupAndRestart(server, async (server, padding) => {
    const profile = await server.profile("anonymous_id:__proto__");
    expect(profile).toMatchObject({
      eventCount: 4 + padding,
      identifiers: [{ value: "ann" }, { value: "__proto__" }, { value: "constructor" }],
      audiences: [],
    });
    expect(profile.attributes).toEqual({
      protos: [true],
      constructors: 1,
      inherited: 0,
      names: ["constructor", "__proto__"],
    });
    const { properties, context } = (await server.events("user_id:ann")).find(({ id }) => id === "data");
    for (const stored of [profile.traits, properties, context])
      expect(new Map(Object.entries(stored))).toEqual(new Map(Object.entries(data)));
  });
});

describe("a number too large for a double", () => {
  // As doubles, each pair is one number.
  const numbers = ["9007199254740992", "9007199254740993", "-12345678901234567890", "-12345678901234567891"];

  test("is the same identifier as its digits, and no one else's", async () => {
    const server = await startServer();
    for (const digits of numbers) {
      await server.post("/v1/track", `{"event":"Seen","userId":${digits}}`);
      await server.post("/v1/batch", `{"batch":[{"type":"page","userId": \n${digits}}]}`);
      await server.post(TP2, `{"data":[{"e":"pv","p":"web","tv":"js-4","uid":${digits}}]}`);
      await server.send(track("text", { userId: digits }));
    }
    for (const value of numbers)
      expect(await server.profile(`user_id:${value}`)).toMatchObject({
        identifiers: [{ value }],
        eventCount: 4,
      });
  });

  test("keeps message ids and order ids apart, and leaves digits inside text alone", async () => {
    const attributes = { orders: { aggregate: "count", once_per: "properties.order" } };
    const server = await startServer({ config: { attributes } });
    const note = '\\":12345678901234567890,';
    for (const digits of numbers) {
      const properties = `{"order":${digits},"note":${JSON.stringify(note)}}`;
      await server.post(
        "/v1/track",
        `{"event":"Paid","userId":"ann","messageId":${digits},"properties":${properties}}`,
      );
    }
    expect(await storedIds(server)).toEqual(numbers.toSorted());
    expect((await server.profile("user_id:ann")).attributes).toEqual({ orders: 4 });
    expect((await server.events("user_id:ann"))[0].properties.note).toBe(note);
  });

  test.for(["9007199254740993.0", "9.007199254740993e15", "1e400"])(
    "written %s is rejected, not rounded",
    async (number) => {
      const server = await startServer();
      await expectRejectedAlone(server, `{"type":"page","userId":${number}}`, /too large/);
      expect(await server.profile("user_id:9007199254740992")).toBeUndefined();
    },
  );
});
