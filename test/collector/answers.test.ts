import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { startServer } from "../support/server.ts";

type Server = Awaited<ReturnType<typeof startServer>>;

const TP2 = "/com.snowplowanalytics.snowplow/tp2";
const COOKIE = "3b1f8c1e-6a57-4d0b-9a43-0c6f3f5d2e71";
const ORIGIN = "https://shop.example";
const write_keys = { web: "web-key", app: "app-key" };

const track = (rest = {}) => ({ type: "track", event: "Seen", userId: "ann", ...rest });
const pageView = (rest = {}) => ({ e: "pv", p: "web", tv: "js-4", ...rest });
const basic = (credentials: string) => ({ authorization: `Basic ${btoa(credentials)}` });
const answerOf = async (answer: Promise<Response>) => [(await answer).status, await (await answer).json()];
const problem = (status: number, cause: RegExp) => [
  status,
  expect.objectContaining({ status, detail: expect.stringMatching(cause) }),
];
const pixel = (server: Server, event: Record<string, string>, headers = {}, path = "/i") =>
  fetch(`${server.url}${path}?${new URLSearchParams(event)}`, { headers });
const storedIds = async (server: Server, ref = "user_id:ann") =>
  (await server.events(ref)).map(({ id }) => id).sort();
const identifiersOf = async (server: Server, ref: string) =>
  (await server.profile(ref))?.identifiers.map(
    ({ type, value }: Record<string, string>) => `${type}:${value}`,
  );

describe("Segment's paths", () => {
  test("each path, long or short, stores an event of its type and returns no profile data", async () => {
    const server = await startServer();
    for (const type of ["track", "identify", "page", "screen", "group", "alias"]) {
      for (const path of [`/v1/${type}`, `/v1/${type[0]}`]) {
        const message = { userId: path, event: "Seen", groupId: "acme", previousId: `old${path}` };
        expect(await answerOf(server.post(path, message))).toEqual([200, { success: true }]);
        expect(await server.events(`user_id:${path}`)).toMatchObject([
          { type, event: type === "track" ? "Seen" : type },
        ]);
      }
    }
  });

  test("the body is JSON whatever its label, and may be gzipped", async () => {
    const server = await startServer();
    const labels = ["application/json", "application/x-www-form-urlencoded", "text/plain"];
    for (const label of labels) {
      const body = JSON.stringify({ batch: [track({ messageId: label })] });
      expect((await server.post("/v1/b", body, { "content-type": label })).status).toBe(200);
      const headers = { "content-type": label, "content-encoding": "gzip" };
      expect(await answerOf(server.post("/v1/batch", gzipSync(body), headers))).toMatchObject([
        200,
        { accepted: 1 },
      ]);
    }
    expect(await storedIds(server)).toEqual(labels);
  });

  const bad = [
    { event: track({ userId: undefined }), cause: /identifier/ },
    { event: track({ userId: "null", anonymousId: "0000-0000" }), cause: /identifier/ },
    { event: track({ event: undefined }), cause: /name/ },
    { event: track({ event: "" }), cause: /name/ },
    { event: track({ timestamp: "last Tuesday" }), cause: /last Tuesday/ },
    { event: track({ timestamp: "2024-02-30T00:00:00Z" }), cause: /2024-02-30/ },
    { event: [], cause: /object/ },
    { event: null, cause: /object/ },
  ];

  test("a single bad event is 400, with the cause", async () => {
    const server = await startServer();
    for (const { event, cause } of bad)
      expect(await answerOf(server.post("/v1/track", event))).toEqual(problem(400, cause));
    expect(await server.profile("user_id:ann")).toBeUndefined();
  });

  test("a batch is 200, lists its bad events by index, and stores the others", async () => {
    const server = await startServer();
    const all = [
      ...bad,
      { event: track({ type: undefined }), cause: /type/ },
      { event: track({ type: "tap" }), cause: /tap/ },
    ];
    const batch = all.flatMap(({ event }, index) => [track({ messageId: `good-${index}` }), event]);
    const rejected = all.map(({ cause }, index) => ({
      index: 2 * index + 1,
      reason: expect.stringMatching(cause),
    }));
    expect(await answerOf(server.post("/v1/batch", { batch }))).toEqual([
      200,
      { success: true, accepted: 10, rejected },
    ]);
    expect(await storedIds(server)).toEqual(all.map((_, index) => `good-${index}`));
  });

  test("a batch is 200 even if it is empty, or its only event is bad", async () => {
    const server = await startServer();
    expect(await answerOf(server.post("/v1/batch", { batch: [] }))).toEqual([
      200,
      { success: true, accepted: 0, rejected: [] },
    ]);
    expect(await answerOf(server.post("/v1/batch", { batch: [track({ event: "" })] }))).toEqual([
      200,
      { success: true, accepted: 0, rejected: [{ index: 0, reason: expect.stringMatching(/name/) }] },
    ]);
  });
});

test.for(["/v1/track", "/v1/batch", TP2])(
  "a body that cannot be parsed is 400 on %s, with the cause",
  async (path) => {
    const server = await startServer();
    const gzip = { "content-encoding": "gzip" };
    for (const body of ["", '{"userId":', "userId=ann"])
      expect(await answerOf(server.post(path, body))).toEqual(problem(400, /JSON/));
    for (const body of ["{}", gzipSync("{}").subarray(0, 12)])
      expect(await answerOf(server.post(path, body, gzip))).toEqual(problem(400, /gzip/));
    expect(await answerOf(server.post(path, { event: "Seen", batch: {}, data: {} }))).toEqual(
      problem(400, /identifier|list/),
    );
  },
);

describe("write keys", () => {
  test("come as the Basic user name, in the body or in the query, and name the source", async () => {
    const server = await startServer({ config: { write_keys } });
    await server.post("/v1/track", track({ messageId: "basic" }), basic("web-key:"));
    await server.post("/v1/track", track({ messageId: "basic, no colon" }), basic("app-key"));
    await server.post("/v1/track", track({ messageId: "body", writeKey: "web-key" }));
    await server.post("/v1/batch", {
      writeKey: "app-key",
      batch: [track({ messageId: "batch", source: "web" })],
    });
    await server.post("/beacon/v1/batch?writeKey=web-key", { batch: [track({ messageId: "query" })] });

    const events = await server.events("user_id:ann");
    expect(Object.fromEntries(events.map(({ id, source }) => [id, source]))).toEqual({
      basic: "web",
      "basic, no colon": "app",
      body: "web",
      batch: "app",
      query: "web",
    });
  });

  test("an unknown or missing one is 401, and nothing of the request is kept", async () => {
    const server = await startServer({ config: { write_keys } });
    const answers = [
      server.post("/v1/track", track()),
      server.post("/v1/batch", { batch: [track(), null] }),
      server.post("/v1/track", track(), basic(":web-key")),
      server.post("/v1/track", track({ writeKey: ["web-key"] })),
      ...["wrong", "web", "WEB-KEY", "constructor"].flatMap((writeKey) => [
        server.post("/v1/track", track(), basic(`${writeKey}:`)),
        server.post("/v1/batch", { writeKey, batch: [track()] }),
        server.post(`/beacon/v1/batch?writeKey=${writeKey}`, { batch: [track()] }),
        fetch(`${server.url}/v1/projects/${writeKey}/settings`),
        fetch(`${server.url}/sourceConfig/?writeKey=${writeKey}`),
      ]),
    ];
    for (const answer of answers) expect(await answerOf(answer)).toEqual(problem(401, /write key/));
    expect(await server.profile("user_id:ann")).toBeUndefined();
    expect(await server.json("/rejected")).toEqual({ rejected: [], next: null });
  });

  test("a key that is not text is 401 too", async () => {
    const server = await startServer({ config: { write_keys } });
    for (const key of ["42", "{}", '{"toString":1}', "[".repeat(100_000) + "]".repeat(100_000)]) {
      const response = await server.post("/v1/batch", `{"batch":[],"writeKey":${key}}`);
      expect.soft(response.status, key.slice(0, 20)).toBe(401);
    }
  });

  test("with none configured, any is accepted", async () => {
    const server = await startServer();
    await server.post("/v1/track", track({ messageId: "any" }), basic("anything:"));
    await server.post("/v1/track", track({ messageId: "keyless" }));
    expect(await storedIds(server)).toEqual(["any", "keyless"]);
  });

  test("Snowplow's paths need none for a listed app id, which is the source", async () => {
    const server = await startServer({ config: { write_keys, snowplow: { app_ids: ["shop", "mail"] } } });
    await server.post(TP2, { data: [pageView({ uid: "ann", aid: "shop" })] });
    await pixel(server, pageView({ uid: "ann", aid: "mail" }));
    expect((await server.events("user_id:ann")).map(({ source }) => source).sort()).toEqual(["mail", "shop"]);
  });

  test("the browser SDKs' start-up paths point them at this server", async () => {
    const server = await startServer({ config: { write_keys } });
    const segment = { apiKey: "web-key", apiHost: `${new URL(server.url).host}/v1`, protocol: "http" };
    expect(await answerOf(fetch(`${server.url}/v1/projects/web-key/settings`))).toEqual([
      200,
      { integrations: { "Segment.io": segment }, metrics: { sampleRate: 0 } },
    ]);
    expect(
      await answerOf(fetch(`${server.url}/sourceConfig/?writeKey=web-key`, { headers: basic("web-key:") })),
    ).toMatchObject([200, { source: { id: "web", config: {}, destinations: [] } }]);
  });
});

describe("CORS", () => {
  const allowed = { "access-control-allow-origin": ORIGIN, "access-control-allow-credentials": "true" };
  const preflight = (server: Server, path: string, asked: string) =>
    fetch(server.url + path, {
      method: "OPTIONS",
      headers: {
        origin: ORIGIN,
        "access-control-request-method": "POST",
        "access-control-request-headers": asked,
      },
    });

  test("answers echo the origin and expose Retry-After, refusals too", async () => {
    const server = await startServer({ config: { write_keys, snowplow: { app_ids: ["shop"] } } });
    const headers = { origin: ORIGIN, ...basic("web-key:") };
    const responses = await Promise.all([
      server.post("/v1/t", track(), headers),
      server.post(TP2, { data: [pageView({ uid: "ann", aid: "shop" })] }, headers),
      pixel(server, pageView({ aid: "shop" }), headers),
      fetch(`${server.url}/v1/projects/web-key/settings`, { headers }),
      fetch(`${server.url}/sourceConfig/?writeKey=web-key`, { headers }),
      server.post(TP2, "{", headers),
      server.post("/v1/t", track(), { origin: ORIGIN }),
      server.post("/v1/b", " ".repeat(6 * 2 ** 20), headers),
    ]);
    expect(responses.map(({ status }) => status)).toEqual([200, 200, 200, 200, 200, 400, 401, 413]);
    for (const response of responses) {
      expect(Object.fromEntries(response.headers)).toMatchObject({
        ...allowed,
        "access-control-expose-headers": expect.stringMatching(/retry-after/i),
        vary: expect.stringMatching(/origin/i),
      });
    }
  });

  test("a preflight needs no key, and allows the headers that it asks for", async () => {
    const server = await startServer({ config: { write_keys } });
    for (const [path, asked] of [
      [TP2, "content-type,sp-anonymous"],
      ["/v1/t", "authorization,x-retry-count"],
      ["/v1/track", "anonymousid,authorization,content-type,rsa-retry-attempt,sentat"],
      ["/sourceConfig/?writeKey=web-key", "authorization"],
    ]) {
      const response = await preflight(server, path, asked);
      expect(response.status).toBeOneOf([200, 204]);
      expect(Object.fromEntries(response.headers)).toMatchObject({
        ...allowed,
        "access-control-allow-headers": asked,
        "access-control-allow-methods": expect.stringContaining("POST"),
      });
    }
  });

  test("the API is not open to other origins", async () => {
    const server = await startServer();
    const path = "/api/profiles/user_id:ann";
    for (const answer of [
      preflight(server, path, "authorization"),
      fetch(server.url + path, { headers: { origin: ORIGIN } }),
    ])
      expect((await answer).headers.get("access-control-allow-origin")).toBeNull();
  });
});

describe("Snowplow's paths", () => {
  test("a POST is 200 ok, even if some of its events are bad", async () => {
    const server = await startServer();
    const data = [{ eid: "first" }, { e: "nope" }, { e: "ue", ue_px: "!" }, { eid: "last" }];
    const response = await server.post(TP2, {
      data: data.map((event) => pageView({ uid: "ann", ...event })),
    });
    expect([response.status, await response.text()]).toEqual([200, "ok"]);
    expect(await storedIds(server)).toEqual(["first", "last"]);
    expect((await server.json("/rejected")).rejected).toHaveLength(2);
  });

  test("a request whose only event is bad is 400", async () => {
    const server = await startServer();
    expect(await answerOf(server.post(TP2, { data: [pageView()] }))).toEqual(problem(400, /identifier/));
    expect(await answerOf(pixel(server, pageView({ uid: "ann", dtm: "soon" })))).toEqual(
      problem(400, /soon/),
    );
    expect(await server.profile("user_id:ann")).toBeUndefined();
  });

  test.for(["/i", "/ice.png"])(
    "%s stores the event in its query, and answers an uncached 1×1 GIF",
    async (path) => {
      const server = await startServer();
      const url = "https://shop.example/cart?a=1&b=2";
      const response = await pixel(server, pageView({ uid: "ann", url, page: "Café & cart" }), {}, path);
      const gif = Buffer.from(await response.arrayBuffer());
      expect([response.status, response.headers.get("content-type")]).toEqual([200, "image/gif"]);
      expect(response.headers.get("cache-control")).toContain("no-store");
      expect([gif.toString("latin1", 0, 6), gif.readUInt16LE(6), gif.readUInt16LE(8)]).toEqual([
        "GIF89a",
        1,
        1,
      ]);
      expect(await server.events("user_id:ann")).toMatchObject([
        { type: "page", properties: { url, path: "/cart", title: "Café & cart" } },
      ]);
    },
  );

  test("the redirect is off", async () => {
    const server = await startServer();
    const response = await fetch(`${server.url}/r/tp2?u=${server.url}/health`, { redirect: "manual" });
    expect(response.status).toBe(404);
  });
});

describe("Snowplow's cookie", () => {
  const returned = { cookie: `theme=dark; sp=${COOKIE}; lang=en` };
  const cookieSetBy = (response: Response) =>
    /^sp=([^;]*)/.exec(response.headers.get("set-cookie") ?? "")?.[1];
  const send = (server: Server, event: object, headers = {}) =>
    server.post(TP2, { data: [pageView(event)] }, headers);

  test("is a UUID for a year, and counts only once it is sent back", async () => {
    const server = await startServer();
    const first = await send(server, { duid: "laptop" });
    const [pair, ...attributes] = String(first.headers.get("set-cookie")).split("; ");
    expect(pair).toMatch(/^sp=[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/);
    expect(attributes.sort()).toEqual(["HttpOnly", "Max-Age=31536000", "Path=/", "SameSite=None", "Secure"]);
    expect(await identifiersOf(server, "anonymous_id:laptop")).toEqual(["anonymous_id:laptop"]);

    const second = await send(server, { duid: "laptop" }, { cookie: pair });
    expect(cookieSetBy(second)).toBe(cookieSetBy(first));
    expect(await identifiersOf(server, "anonymous_id:laptop")).toEqual([
      "anonymous_id:laptop",
      `network_id:${cookieSetBy(first)}`,
    ]);
  });

  test("counts at once on a pixel request, but only if nothing else identifies it", async () => {
    const server = await startServer();
    const alone = await pixel(server, pageView({ eid: "opened" }));
    expect(await storedIds(server, `network_id:${cookieSetBy(alone)}`)).toEqual(["opened"]);
    await pixel(server, pageView({ uid: "ann" }));
    expect(await identifiersOf(server, "user_id:ann")).toEqual(["user_id:ann"]);
  });

  test("gives way to nuid, and nuid to tnuid", async () => {
    const server = await startServer();
    await send(server, { uid: "ann", tnuid: "from-tnuid", nuid: "from-nuid" }, returned);
    await send(server, { uid: "bob", nuid: "from-nuid" }, returned);
    await send(server, { uid: "cat" }, returned);
    expect(await identifiersOf(server, "user_id:ann")).toEqual(["user_id:ann", "network_id:from-tnuid"]);
    expect(await identifiersOf(server, "user_id:bob")).toEqual(["user_id:bob", "network_id:from-nuid"]);
    expect(await identifiersOf(server, "user_id:cat")).toEqual(["user_id:cat", `network_id:${COOKIE}`]);
  });

  test("never counts from a server tracker", async () => {
    const server = await startServer();
    await send(server, { uid: "ann", p: "srv" }, returned);
    expect(await identifiersOf(server, "user_id:ann")).toEqual(["user_id:ann"]);
    expect(await answerOf(pixel(server, pageView({ p: "srv" })))).toEqual(problem(400, /identifier/));
  });

  test("with SP-Anonymous is neither read nor set, and an event with no identifier is counted, not kept", async () => {
    const server = await startServer();
    const headers = { ...returned, "sp-anonymous": "*" };
    for (const answer of [
      send(server, { uid: "ann" }, headers),
      send(server, {}, headers),
      pixel(server, pageView(), headers),
    ]) {
      const response = await answer;
      expect([response.status, response.headers.get("set-cookie")]).toEqual([200, null]);
    }
    expect(await identifiersOf(server, "user_id:ann")).toEqual(["user_id:ann"]);
    expect(await server.profile(`network_id:${COOKIE}`)).toBeUndefined();
    expect((await server.json("/status")).events).toEqual({ stored: 1, excluded: 2, rejected: 0 });
  });
});

test("an event that matches exclude is acknowledged and counted, and neither it nor its links are kept", async () => {
  const server = await startServer({ config: { exclude: 'context.userAgent.contains("Googlebot")' } });
  const userAgent = "Mozilla/5.0 (compatible; Googlebot/2.1)";
  await server.send(
    track({ messageId: "bot", anonymousId: "crawler", context: { userAgent } }),
    track({ messageId: "browser", context: { userAgent: "Firefox" } }),
    track({ messageId: "no agent" }),
  );
  expect((await server.post("/v1/track", track({ context: { userAgent } }))).status).toBe(200);
  expect((await pixel(server, pageView({ uid: "ann" }), { "user-agent": userAgent })).status).toBe(200);

  expect(await storedIds(server)).toEqual(["browser", "no agent"]);
  expect(await identifiersOf(server, "user_id:ann")).toEqual(["user_id:ann"]);
  expect((await server.json("/status")).events).toEqual({ stored: 2, excluded: 3, rejected: 0 });
  expect(await server.json("/rejected")).toEqual({ rejected: [], next: null });
});

describe("/api/rejected", () => {
  const numbers = (from: number, count: number) => Array.from({ length: count }, (_, index) => from + index);
  const reject = (server: Server, from: number, count: number) =>
    server.post("/v1/batch", { batch: numbers(from, count).map((number) => ({ type: "page", number })) });

  async function pagesOf(server: Server, query: string) {
    const pages: number[][] = [];
    for (let cursor = ""; cursor !== null && pages.length < 20; ) {
      const { rejected, next } = await server.json(`/rejected?cursor=${cursor}${query}`);
      pages.push(rejected.map(({ raw }: { raw: string }) => JSON.parse(raw).number));
      cursor = next;
    }
    return pages;
  }

  test("shows what was sent, why it was rejected and when, to those with the secret key", async () => {
    const server = await startServer();
    const nameless = track({ event: "", properties: { city: "Zürich" } });
    const before = Date.now();
    await server.post("/v1/track", '{"userId": "ann", oops');
    await server.post("/v1/batch", { batch: [track(), nameless] });
    await pixel(server, { e: "nope", uid: "ann" });
    const after = Date.now();

    const receivedAt = expect.toSatisfy((time) => Date.parse(time) >= before && Date.parse(time) <= after);
    expect(await server.json("/rejected")).toEqual({
      rejected: [
        { reason: expect.stringMatching(/nope/), receivedAt, raw: "e=nope&uid=ann" },
        { reason: expect.stringMatching(/name/), receivedAt, raw: JSON.stringify(nameless) },
        { reason: expect.stringMatching(/JSON/), receivedAt, raw: '{"userId": "ann", oops' },
      ],
      next: null,
    });
    expect((await fetch(`${server.url}/api/rejected`)).status).toBe(401);
  });

  test("keeps only the start of a large body", async () => {
    const server = await startServer();
    await server.post("/v1/track", "x".repeat(2 ** 20));
    expect((await server.json("/rejected")).rejected[0].raw).toBe(`${"x".repeat(8192)}…`);
  });

  test("pages newest first, 100 at a time unless told", async () => {
    const server = await startServer();
    await reject(server, 0, 200);
    expect(await pagesOf(server, "")).toEqual([numbers(100, 100).reverse(), numbers(0, 100).reverse()]);
    expect(await pagesOf(server, "&limit=150")).toEqual([
      numbers(50, 150).reverse(),
      numbers(0, 50).reverse(),
    ]);
    for (const query of ["limit=0", "limit=1001", "cursor=nonsense"])
      expect(await answerOf(server.api(`/rejected?${query}`))).toEqual(problem(400, /limit|cursor/));
  });

  test("keeps the latest 10,000, across a restart", async () => {
    const first = await startServer();
    await reject(first, 0, 10_500);
    expect((await pagesOf(first, "&limit=1000")).flat()).toEqual(numbers(500, 10_000).reverse());
    await first.stop("SIGKILL");

    const second = await startServer({ cwd: first.cwd });
    await reject(second, 10_500, 700);
    expect((await pagesOf(second, "&limit=1000")).flat()).toEqual(numbers(1200, 10_000).reverse());
  });
});
