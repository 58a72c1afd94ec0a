import { expect } from "vitest";
import type { Profile } from "./types.ts";

type Read = (ref: string) => Promise<Profile | undefined>;

/** Holds for any order of its requests, with any of them repeated. */
export interface WorkedCase {
  name: string;
  /** Has no namespace: the runner adds its own. */
  config?: object;
  requests: { batch: object[]; receivedAt: number }[];
  check(read: Read): Promise<void>;
}

/** Later than every request. */
export const READ_AT = Date.parse("2026-05-01T00:00:00Z");

const DAY = "2026-03-10";
const NOON = Date.parse(`${DAY}T12:00:00Z`);

// Segment's format has no network id of its own.
const WITH_NETWORK_ID = {
  identity: {
    types: [
      { name: "user_id" },
      { name: "email" },
      { name: "anonymous_id" },
      { name: "device_id" },
      { name: "advertising_id" },
      { name: "network_id", from: "context.networkId" },
    ],
  },
};

const A = { userId: "A" };
const B = { userId: "B" };
const c = { anonymousId: "c" };
const k = { anonymousId: "k" };
const d = { context: { device: { id: "d" } } };
const e = { type: "identify", traits: { email: "e@example.com" } };
const f = { type: "identify", traits: { email: "f@example.com" } };
const n = (number: number) => ({ context: { networkId: `n${number}` } });
const n2AndAd = { context: { networkId: "n2", device: { advertisingId: "ad" } } };
const zeroAd = { context: { device: { advertisingId: "00000000-0000-0000-0000-000000000000" } } };
const at = (clock: string) => ({ timestamp: `${DAY}T${clock}:00.000Z` });
const plan = (name: string) => ({ type: "identify", traits: { plan: name } });
const order7 = { type: "track", event: "Order Completed", properties: { order_id: 7 } };

/** A page view at 10:00, unless its parts say otherwise. */
function message(messageId: string, parts: object[]): object {
  return Object.assign({ type: "page", messageId }, at("10:00"), ...parts);
}

/** One request for each event, a second apart. */
function oneByOne(...events: object[][]): WorkedCase["requests"] {
  return events.map((parts, i) => ({ batch: [message(`m${i + 1}`, parts)], receivedAt: NOON + i * 1000 }));
}

function upTo(count: number): number[] {
  return Array.from({ length: count }, (_, i) => i + 1);
}

/** Checks a profile, and that its id and each identifier it does not share lead back to it. */
async function expectProfile(read: Read, ref: string, eventCount: number, identifiers: string[]) {
  const profile = await read(ref);
  const listed = profile?.identifiers.map((id) => `${id.type}:${id.value}${id.shared ? " (shared)" : ""}`);
  expect({ eventCount: profile?.eventCount, identifiers: listed }, ref).toEqual({ eventCount, identifiers });
  for (const other of [String(profile?.id), ...identifiers.filter((name) => !name.endsWith(" (shared)"))]) {
    expect(await read(other), other).toEqual(profile);
  }
}

const beforeLogin = [[A, n(1)], [A, n(1)], [A, n(1)], [n2AndAd], [n2AndAd]];

export const workedCases: WorkedCase[] = [
  {
    name: "an account and an app are two profiles until an event links them",
    config: WITH_NETWORK_ID,
    requests: oneByOne(...beforeLogin),
    async check(read) {
      await expectProfile(read, "user_id:A", 3, ["user_id:A", "network_id:n1"]);
      await expectProfile(read, "advertising_id:ad", 2, ["advertising_id:ad", "network_id:n2"]);
    },
  },
  {
    name: "a login in the app merges them",
    config: WITH_NETWORK_ID,
    requests: oneByOne(...beforeLogin, [A, n2AndAd]),
    async check(read) {
      const identifiers = ["user_id:A", "advertising_id:ad", "network_id:n1", "network_id:n2"];
      await expectProfile(read, "user_id:A", 6, identifiers);
    },
  },
  {
    name: "a new network id joins the same profile",
    config: WITH_NETWORK_ID,
    requests: oneByOne(...beforeLogin, [A, n2AndAd], [A, n(3)]),
    async check(read) {
      const identifiers = [
        "user_id:A",
        "advertising_id:ad",
        "network_id:n1",
        "network_id:n2",
        "network_id:n3",
      ];
      await expectProfile(read, "user_id:A", 7, identifiers);
    },
  },
  {
    name: "two cookies on one device are one anonymous profile",
    requests: oneByOne([c], [k], [c, d], [k, d]),
    async check(read) {
      await expectProfile(read, "anonymous_id:c", 4, ["anonymous_id:c", "anonymous_id:k", "device_id:d"]);
    },
  },
  {
    name: "a cookie with two accounts belongs to neither",
    requests: oneByOne([A, c], [B, c], [c]),
    async check(read) {
      await expectProfile(read, "user_id:A", 1, ["user_id:A", "anonymous_id:c (shared)"]);
      await expectProfile(read, "user_id:B", 1, ["user_id:B", "anonymous_id:c (shared)"]);
      await expectProfile(read, "anonymous_id:c", 1, ["anonymous_id:c (shared)"]);
    },
  },
  {
    name: "on a shared device each cookie goes to the nearer account",
    requests: oneByOne([A, c, d], [B, k, d], [c, d], [k, d]),
    async check(read) {
      await expectProfile(read, "user_id:A", 2, ["user_id:A", "anonymous_id:c", "device_id:d (shared)"]);
      await expectProfile(read, "user_id:B", 2, ["user_id:B", "anonymous_id:k", "device_id:d (shared)"]);
      expect(await read("device_id:d")).toBeUndefined();
    },
  },
  {
    name: "an email brings its cookies to an account",
    requests: oneByOne([c], [e, c], [e, k], [A, e]),
    async check(read) {
      const identifiers = ["user_id:A", "email:e@example.com", "anonymous_id:c", "anonymous_id:k"];
      await expectProfile(read, "user_id:A", 4, identifiers);
    },
  },
  {
    name: "a guest checkout on someone's laptop stays apart",
    requests: oneByOne([A, c], [f, c], [f, k]),
    async check(read) {
      await expectProfile(read, "user_id:A", 1, ["user_id:A", "anonymous_id:c (shared)"]);
      const identifiers = ["email:f@example.com", "anonymous_id:c (shared)", "anonymous_id:k"];
      await expectProfile(read, "email:f@example.com", 2, identifiers);
      expect(await read("anonymous_id:c")).toBeUndefined();
    },
  },
  {
    name: "an email does not join two accounts",
    requests: oneByOne([A, e], [B, e]),
    async check(read) {
      await expectProfile(read, "user_id:A", 1, ["user_id:A", "email:e@example.com (shared)"]);
      await expectProfile(read, "user_id:B", 1, ["user_id:B", "email:e@example.com (shared)"]);
      expect(await read("email:e@example.com")).toBeUndefined();
    },
  },
  {
    name: 'the user id "null" joins nobody',
    requests: oneByOne([{ userId: "null" }, c], [{ userId: "null" }, k]),
    async check(read) {
      await expectProfile(read, "anonymous_id:c", 1, ["anonymous_id:c"]);
      await expectProfile(read, "anonymous_id:k", 1, ["anonymous_id:k"]);
      expect(await read("user_id:null")).toBeUndefined();
    },
  },
  {
    name: "an advertising id of zeros joins nobody",
    requests: oneByOne([c, zeroAd], [k, zeroAd]),
    async check(read) {
      await expectProfile(read, "anonymous_id:c", 1, ["anonymous_id:c"]);
      await expectProfile(read, "anonymous_id:k", 1, ["anonymous_id:k"]);
    },
  },
  {
    name: "a kiosk with 11 accounts is linked to none",
    requests: oneByOne(...upTo(11).map((i) => [{ userId: `u${i}` }, c]), [c]),
    async check(read) {
      for (const i of upTo(11)) await expectProfile(read, `user_id:u${i}`, 1, [`user_id:u${i}`]);
      await expectProfile(read, "anonymous_id:c", 1, ["anonymous_id:c"]);
    },
  },
  {
    name: "a cookie with 60 network ids keeps its account and loses them",
    config: WITH_NETWORK_ID,
    requests: oneByOne(...upTo(60).map((i) => [c, n(i)]), [A, c]),
    async check(read) {
      await expectProfile(read, "user_id:A", 61, ["user_id:A", "anonymous_id:c"]);
      expect(await read("network_id:n1")).toBeUndefined();
      expect(await read("network_id:n60")).toBeUndefined();
    },
  },
  {
    name: "an account with too many cookies keeps the earliest",
    config: { identity: { types: [{ name: "user_id" }, { name: "anonymous_id", limit: 3 }] } },
    requests: oneByOne([c], [A, c], ...upTo(4).map((i) => [A, { anonymousId: `k${i}` }, at(`11:0${5 - i}`)])),
    async check(read) {
      await expectProfile(read, "user_id:A", 6, [
        "user_id:A",
        "anonymous_id:c",
        "anonymous_id:k3",
        "anonymous_id:k4",
      ]);
      expect(await read("anonymous_id:k2")).toBeUndefined();
    },
  },
  {
    name: "a late identify does not undo a newer one",
    requests: oneByOne([A, plan("pro"), at("10:00")], [A, plan("free"), at("09:00")]),
    async check(read) {
      expect((await read("user_id:A"))?.traits).toEqual({ plan: "pro" });
    },
  },
  {
    name: "position in a batch breaks a tie in time",
    // The ids sort the other way, so only position gives the right answer.
    requests: [
      { batch: [message("m2", [A, plan("free")]), message("m1", [A, plan("pro")])], receivedAt: NOON },
    ],
    async check(read) {
      expect((await read("user_id:A"))?.traits).toEqual({ plan: "pro" });
    },
  },
  {
    name: "sessions run across devices",
    config: { attributes: { sessions: { aggregate: "sessions" } } },
    requests: oneByOne([A, c, at("10:00")], [A, k, at("10:20")], [k, at("10:45")], [c, at("11:30")]),
    async check(read) {
      await expectProfile(read, "user_id:A", 4, ["user_id:A", "anonymous_id:c", "anonymous_id:k"]);
      expect((await read("user_id:A"))?.attributes).toEqual({ sessions: 2 });
    },
  },
  {
    name: "a message repeated a month later is one event",
    requests: [
      { batch: [message("m1", [c])], receivedAt: NOON },
      {
        batch: [message("m1", [c, { timestamp: "2026-04-10T10:00:00.000Z" }])],
        receivedAt: Date.parse("2026-04-10T12:00:00Z"),
      },
    ],
    async check(read) {
      await expectProfile(read, "anonymous_id:c", 1, ["anonymous_id:c"]);
    },
  },
  {
    name: "one message id from two cookies is two events",
    requests: oneByOne([c, { messageId: "m1" }], [k, { messageId: "m1" }]),
    async check(read) {
      await expectProfile(read, "anonymous_id:c", 1, ["anonymous_id:c"]);
      await expectProfile(read, "anonymous_id:k", 1, ["anonymous_id:k"]);
    },
  },
  {
    name: "once_per counts an order sent by a browser and a server once",
    config: {
      attributes: {
        orders: { event: "Order Completed", aggregate: "count" },
        orders_once: { event: "Order Completed", aggregate: "count", once_per: "properties.order_id" },
      },
    },
    requests: oneByOne([c, order7], [A, order7], [A, c]),
    async check(read) {
      expect((await read("user_id:A"))?.attributes).toEqual({ orders: 2, orders_once: 1 });
    },
  },
];
