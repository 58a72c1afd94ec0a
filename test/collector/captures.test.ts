import { readFileSync } from "node:fs";
import { type IncomingMessage, request } from "node:http";
import { buffer } from "node:stream/consumers";
import { gunzipSync } from "node:zlib";
import { expect, type TestContext, test } from "vitest";
import { startServer } from "../support/server.ts";
import { sharedFile } from "../support/shared-data.ts";

interface Capture {
  client: string;
  note: string;
  method: string;
  path: string;
  headers: Record<string, string>;
  body?: string;
  bodyBase64?: string;
}

/** An event as semantics.md says it is stored. */
interface Expected {
  /** Undefined if it has no identifier. */
  anchor: string | undefined;
  /** Milliseconds, given when it was received. */
  time(receivedAt: number): number;
  /** Fields that the stored event has exactly. */
  exactly: { id: string } & Record<string, unknown>;
  /** Fields of which the stored event has at least this much. */
  atLeast: object;
}

type Server = Awaited<ReturnType<typeof startServer>>;
type Answer = Awaited<ReturnType<typeof replay>>;

const COOKIE = /^sp=[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;
const COOKIE_ATTRIBUTES = ["HttpOnly", `Max-Age=${365 * 86_400}`, "Path=/", "SameSite=None", "Secure"];

function readCaptures(context: TestContext): Capture[] {
  const lines = readFileSync(sharedFile(context, "reference/captures.jsonl"), "utf8").trim().split("\n");
  return lines.map((line) => JSON.parse(line));
}

const isSnowplow = (capture: Capture) => capture.client.startsWith("@snowplow/");
const bytesOf = ({ body, bodyBase64 }: Capture) =>
  bodyBase64 ? Buffer.from(bodyBase64, "base64") : Buffer.from(body ?? "");
const jsonOf = (capture: Capture) => JSON.parse(capture.body || gunzipSync(bytesOf(capture)).toString());

/** Not with `fetch`, which adds headers and drops others. Only the address differs from the capture. */
async function replay(server: Server, capture: Capture) {
  const { method, path } = capture;
  const headers = { ...capture.headers, host: new URL(server.url).host };
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    request(server.url, { method, path, headers }, resolve).on("error", reject).end(bytesOf(capture));
  });
  return { status: response.statusCode, headers: response.headers, body: await buffer(response) };
}

/**
 * The captures are over a minute old, so a sender that stamps each attempt seems to have a slow clock.
 * Its events move forward by `receivedAt - sentAt`, whatever today's date is.
 */
const corrected = (timestamp: number, sentAt: number) => (receivedAt: number) =>
  Math.min(receivedAt, timestamp + receivedAt - sentAt);

function snowplowEvent(sent: Record<string, string>, capture: Capture): Expected {
  const embedded = (plain: string, base64: string) =>
    JSON.parse(sent[plain] ?? (Buffer.from(sent[base64] ?? "", "base64url").toString() || "{}")).data;
  const schemaName = (schema: string) => schema.split("/")[1];
  // Only the parameters that were sent become properties.
  const given = (properties: object) => JSON.parse(JSON.stringify(properties));
  const number = (text?: string) => text && Number(text);

  const entities = {};
  for (const { schema, data } of embedded("co", "cx") ?? []) {
    entities[schemaName(schema)] = [...(entities[schemaName(schema)] ?? []), data];
  }
  const page = given({
    url: sent.url,
    path: sent.url && new URL(sent.url).pathname,
    title: sent.page,
    referrer: sent.refr,
  });
  const inner = embedded("ue_pr", "ue_px");
  const [event, properties] = {
    pv: ["page", page],
    pp: ["page_ping", { ...page, max_y_offset: number(sent.pp_may) }],
    se: [
      sent.se_ac,
      { category: sent.se_ca, label: sent.se_la, property: sent.se_pr, value: number(sent.se_va) },
    ],
    ue: [inner && schemaName(inner.schema).replace(/^screen_view$/, "screen"), inner?.data],
    tr: [
      "transaction",
      {
        ...{ order_id: sent.tr_id, city: sent.tr_ci, country: sent.tr_co, currency: sent.tr_cu },
        ...{ total: number(sent.tr_tt), tax: number(sent.tr_tx), shipping: number(sent.tr_sh) },
      },
    ],
    ti: [
      "transaction_item",
      {
        ...{ order_id: sent.ti_id, sku: sent.ti_sk, name: sent.ti_nm, category: sent.ti_ca },
        ...{ price: number(sent.ti_pr), quantity: number(sent.ti_qu), currency: sent.ti_cu },
      },
    ],
  }[sent.e];
  const type = ["page", "screen"].includes(event) ? event : "track";

  return {
    anchor: strongest({
      user_id: sent.uid,
      anonymous_id: sent.duid ?? entities.client_session?.[0].userId,
      network_id: sent.nuid,
    }),
    time: sent.ttm ? () => Number(sent.ttm) : corrected(Number(sent.dtm), Number(sent.stm)),
    exactly: { id: sent.eid, type, event, source: sent.aid, traits: {} },
    atLeast: {
      properties: given(properties),
      context: { entities, userAgent: capture.headers["user-agent"], ...(sent.url && { page }) },
    },
  };
}

function segmentEvent(sent, batchSentAt: string | undefined): Expected {
  const { type, context, timestamp, originalTimestamp } = sent;
  const stated = Date.parse(timestamp ?? originalTimestamp);
  const isBrowser = ["analytics.js", "RudderLabs JavaScript SDK"].includes(context.library.name);
  return {
    anchor: strongest({ user_id: sent.userId, anonymous_id: sent.anonymousId }),
    time: isBrowser ? corrected(stated, Date.parse(batchSentAt ?? sent.sentAt)) : () => stated,
    exactly: {
      id: sent.messageId,
      type,
      event: type === "track" ? sent.event : type,
      source: "default",
      properties: sent.properties ?? {},
      traits: sent.traits ?? (type === "identify" ? context.traits : {}),
      context,
      name: sent.name,
      groupId: sent.groupId,
    },
    atLeast: {},
  };
}

/** The captures' only junk is empty or all zeros. */
function strongest(ids: Record<string, unknown>) {
  return Object.entries(ids)
    .find(([, value]) => /[^0-]/.test(String(value ?? "")))
    ?.join(":");
}

function eventsIn(capture: Capture): Expected[] {
  if (isSnowplow(capture)) {
    const query = Object.fromEntries(new URLSearchParams(capture.path.split("?")[1]));
    const payloads = capture.method === "GET" ? [query] : jsonOf(capture).data;
    return payloads.map((payload) => snowplowEvent(payload, capture));
  }
  if (capture.method !== "POST") return [];
  const body = jsonOf(capture);
  return (body.batch ?? [body]).map((message) => segmentEvent(message, body.batch && body.sentAt));
}

function checkCors({ method, headers: asked, note }: Capture, { headers }: Answer) {
  const list = (header = "") => header.toLowerCase().split(/, */);
  expect(headers["access-control-allow-origin"], note).toBe(asked.origin);
  if (!asked.origin) return;
  expect(headers["access-control-allow-credentials"], note).toBe("true");
  if (method !== "OPTIONS") {
    expect(list(headers["access-control-expose-headers"]), note).toContain("retry-after");
    return;
  }
  for (const [allowed, wanted] of [
    ["access-control-allow-methods", "access-control-request-method"],
    ["access-control-allow-headers", "access-control-request-headers"],
  ]) {
    expect(list(String(headers[allowed])), note).toEqual(expect.arrayContaining(list(asked[wanted])));
  }
}

function checkSnowplowAnswer(capture: Capture, { status, headers, body }: Answer) {
  const { note } = capture;
  const isAnonymous = "sp-anonymous" in capture.headers;
  if (!isAnonymous && eventsIn(capture).every(({ anchor }) => !anchor)) {
    expect([status, String(body)], note).toEqual([400, expect.stringContaining("identifier")]);
    return;
  }
  expect(status, note).toBe(200);
  if (capture.method === "GET") {
    expect(headers["content-type"], note).toBe("image/gif");
    expect(headers["cache-control"], note).toContain("no-store");
    const picture = [body.toString("latin1", 0, 3), body.readUInt16LE(6), body.readUInt16LE(8)];
    expect(picture, note).toEqual(["GIF", 1, 1]);
  } else {
    expect(String(body), note).toBe("ok");
  }
  const cookies = (headers["set-cookie"] ?? []).map((cookie) => {
    const [pair, ...attributes] = cookie.split("; ");
    return [pair, attributes.sort()];
  });
  expect(cookies, note).toEqual(isAnonymous ? [] : [[expect.stringMatching(COOKIE), COOKIE_ATTRIBUTES]]);
}

function checkSegmentAnswer(capture: Capture, { status, headers, body }: Answer, server: Server) {
  const { method, path, note } = capture;
  expect([status, headers["set-cookie"]], note).toEqual([200, undefined]);
  if (method === "OPTIONS") return;
  const answer = JSON.parse(String(body));
  if (path.startsWith("/v1/projects/")) {
    const apiHost = `${new URL(server.url).host}/v1`;
    expect(answer, note).toEqual({
      integrations: { "Segment.io": { apiKey: path.split("/")[3], apiHost, protocol: "http" } },
      metrics: { sampleRate: 0 },
    });
  } else if (path.startsWith("/sourceConfig/")) {
    expect(answer, note).toMatchObject({ source: { id: "default", config: {}, destinations: [] } });
  } else {
    const { batch } = jsonOf(capture);
    expect(answer, note).toEqual({ success: true, ...(batch && { accepted: batch.length, rejected: [] }) });
  }
}

/** Replays each capture, and checks its answer and its stored events before the next. */
async function replayAndCheck(server: Server, captures: Capture[]) {
  const firstCopies = new Map<string, object>();
  for (const capture of captures) {
    const answer = await replay(server, capture);
    checkCors(capture, answer);
    if (isSnowplow(capture)) checkSnowplowAnswer(capture, answer);
    else checkSegmentAnswer(capture, answer, server);

    for (const { anchor, time, exactly, atLeast } of eventsIn(capture)) {
      if (!anchor) continue;
      const copies = (await server.events(anchor)).filter(({ id }) => id === exactly.id);
      expect(copies, capture.note).toHaveLength(1);
      const [stored] = copies;
      if (firstCopies.has(exactly.id)) {
        expect(stored, `${capture.note}: the first copy counts`).toEqual(firstCopies.get(exactly.id));
        continue;
      }
      firstCopies.set(exactly.id, stored);
      const expectedTime = new Date(time(Date.parse(stored.receivedAt))).toISOString();
      expect(stored, capture.note).toEqual({ ...stored, ...exactly, time: expectedTime });
      expect(stored, capture.note).toMatchObject(atLeast);
    }
  }
}

/** A line for each profile, in order of first request: its event count, identifier types and trait names. */
async function profilesLeft(server: Server, captures: Capture[]) {
  const lines = new Map<string, string>();
  for (const { anchor } of captures.flatMap(eventsIn)) {
    if (!anchor) continue;
    const { id, eventCount, identifiers, traits } = await server.profile(anchor);
    const types = identifiers.map(({ type, shared }) => (shared ? `shared:${type}` : type));
    lines.set(id, `${eventCount} | ${types.join(" ")} | ${Object.keys(traits).sort().join(" ")}`.trim());
  }
  return [...lines.values()];
}

// Worked out from the requests by the rules of semantics.md. A retry pair is one event.
const CLIENTS = [
  {
    client: "@snowplow/node-tracker",
    // The all-zero advertising id is junk, and a server tracker's cookie never counts.
    profiles: ["17 | user_id anonymous_id |", "1 | network_id |", "1 | anonymous_id device_id |"],
    dropped: { rejected: 1, excluded: 0 },
  },
  {
    client: "@snowplow/browser-tracker",
    // No capture sends the collector's cookie back, so there is no network id.
    profiles: ["2 | user_id anonymous_id |", "1 | anonymous_id |"],
    dropped: { rejected: 0, excluded: 2 },
  },
  {
    client: "@segment/analytics-node",
    // A trait sent as null is absent, and the group's email is nobody's identifier.
    profiles: ["11 | user_id email anonymous_id device_id advertising_id | email member name"],
    dropped: { rejected: 0, excluded: 0 },
  },
  {
    client: "@segment/analytics-next",
    // The second anonymous id is the alias's previousId.
    profiles: [
      "7 | user_id email anonymous_id anonymous_id | email name",
      "1 | user_id anonymous_id |",
      "2 | anonymous_id |",
    ],
    dropped: { rejected: 0, excluded: 0 },
  },
  {
    client: "@rudderstack/rudder-sdk-node",
    profiles: [
      "12 | user_id email anonymous_id device_id advertising_id | email member name",
      "1 | user_id |",
    ],
    dropped: { rejected: 0, excluded: 0 },
  },
  {
    client: "@rudderstack/analytics-js",
    // The alias names a second account. It joins nothing, so the browser is shared and keeps its page view.
    profiles: [
      "1 | shared:anonymous_id |",
      "2 | user_id email shared:anonymous_id | email name",
      "1 | user_id shared:anonymous_id anonymous_id |",
      "2 | anonymous_id |",
    ],
    dropped: { rejected: 0, excluded: 0 },
  },
];

const from = (client: string, captures: Capture[]) =>
  captures.filter((capture) => capture.client.startsWith(`${client} `));

test.for(CLIENTS)(
  "each request of $client is answered and stored",
  async ({ client, profiles, dropped }, context) => {
    const captures = from(client, readCaptures(context));
    const server = await startServer();
    await replayAndCheck(server, captures);

    expect(await profilesLeft(server, captures)).toEqual(profiles);
    expect((await server.json("/status")).events).toMatchObject(dropped);
    expect((await server.json("/rejected")).rejected).toHaveLength(dropped.rejected);
  },
);

test("no capture is from a client that is not checked", (context) => {
  const captures = readCaptures(context);
  expect(CLIENTS.flatMap(({ client }) => from(client, captures))).toHaveLength(captures.length);
});

test("all clients together make the same profiles in reverse order, with every request repeated", async (context) => {
  const captures = readCaptures(context);
  const [forwards, backwards] = await Promise.all([startServer(), startServer()]);
  await replayAndCheck(forwards, captures);
  for (const capture of [...captures, ...captures].reverse()) await replay(backwards, capture);

  const profiles = await profilesLeft(forwards, captures);
  // One account is in every client's requests. Two Node SDKs sent one event under the same id.
  expect(Number.parseInt(profiles[0], 10)).toBe(17 + 2 + 11 + 7 + 12 + 2 - 1);
  // Of the 15 profiles above, that account is six, and another is two: sent as a number and as text.
  expect(profiles).toHaveLength(15 - 5 - 1);
  expect(await profilesLeft(backwards, captures)).toEqual(profiles);
});

test("with write keys, the key is found wherever an SDK puts it", async (context) => {
  const captures = readCaptures(context).filter(
    (capture) => !isSnowplow(capture) && capture.method !== "OPTIONS",
  );
  const [key] = atob(captures[0].headers.authorization.replace("Basic ", "")).split(":");
  const [known, unknown] = await Promise.all([
    startServer({ config: { write_keys: { web: key } } }),
    startServer({ config: { write_keys: { web: "another-key" } } }),
  ]);
  for (const capture of captures) {
    expect((await replay(known, capture)).status, capture.note).toBe(200);
    const refusal = await replay(unknown, capture);
    expect(refusal.status, capture.note).toBe(401);
    // Without CORS headers a browser sees a network error, and retries.
    checkCors(capture, refusal);
  }
  for (const anchor of new Set(captures.flatMap(eventsIn).map(({ anchor }) => String(anchor)))) {
    expect(new Set((await known.events(anchor)).map(({ source }) => source))).toEqual(new Set(["web"]));
    expect(await unknown.profile(anchor)).toBeUndefined();
  }
});
