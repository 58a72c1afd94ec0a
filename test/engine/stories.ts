import fc from "fast-check";
import { IS_EMBEDDED } from "../support/test-store.ts";

const MINUTE_MS = 60_000;
const DAY_MS = 24 * 60 * MINUTE_MS;

/** Two days after New York's clocks went forward. */
export const START = Date.parse("2026-03-10T03:30:00Z");

const oneOf = fc.constantFrom;
export const maybe = <T>(value: fc.Arbitrary<T>, freq = 2) => fc.option(value, { nil: undefined, freq });

const amount = oneOf(
  0.1,
  0.2,
  2.55,
  "19.99",
  "-3",
  7,
  1e15,
  0.1234567895,
  123456.78901234567,
  "free",
  null,
  true,
);
const sku = oneOf(
  "a",
  "b",
  "c",
  42,
  "42",
  "__proto__",
  { size: 1, color: "red" },
  { color: "red", size: "1" },
  null,
);

/** Whole half-hours land on windows' edges and sessions' gaps; the others fall just beside them. */
export const age = fc
  .tuple(
    fc.oneof(
      fc.nat(8),
      fc.nat(8).map((days) => days * 48),
      fc.nat(48 * 16),
      fc.nat(48 * 500),
    ),
    oneOf(0, 0, 0, 1, -1),
  )
  .map(([halfHours, nudge]) => halfHours * 30 * MINUTE_MS + nudge);

export const properties = fc.record({
  total: amount,
  sku,
  order_id: maybe(oneOf(1, "1", 2, 3, 4, 5, 6), 6),
  products: maybe(
    fc.array(fc.record({ sku, price: amount, quantity: oneOf(1, 6, "2") }), { maxLength: 3 }),
    4,
  ),
});

const traits = fc.dictionary(
  oneOf("plan", "member", "constructor"),
  oneOf("free", "pro", true, null, "2026-03-12"),
);

const who = fc.record({
  userId: maybe(oneOf("A", "A", "A", "B", 7, "null")),
  anonymousId: maybe(oneOf("c", "c", "k", "m"), 5),
  context: oneOf({}, {}, {}, { device: { id: "d" } }, { traits: { email: "E@example.com" } }),
});

const what = fc.oneof(
  {
    weight: 6,
    arbitrary: fc.record({
      type: oneOf("track"),
      event: oneOf("Order", "Order", "View", "Signup"),
      properties,
    }),
  },
  {
    weight: 1,
    arbitrary: oneOf(
      { type: "page" },
      { type: "alias", previousId: "k" },
      { type: "group", traits: { plan: "team" } },
    ),
  },
  {
    weight: 2,
    arbitrary: fc
      .tuple(traits, maybe(oneOf("e@example.com", "f@example.com")))
      .map(([set, email]) => ({ type: "identify", traits: { ...set, email } })),
  },
);

/** A Segment message with no id. */
export const message = fc
  .tuple(who, what, age)
  .map(([ids, content, ageMs]) => ({ ...ids, ...content, timestamp: START - ageMs }));

export const REFS = [
  ...["user_id:A", "user_id:B", "user_id:7", "email:e@example.com", "email:f@example.com"],
  ...["anonymous_id:c", "anonymous_id:k", "anonymous_id:m", "device_id:d"],
];

const window = oneOf(
  "30m",
  "4h",
  "24h",
  "7d",
  "365d",
  "this day",
  "this week",
  "this month",
  "this quarter",
  "this year",
  "previous day",
  "previous week",
  "previous month",
  "previous quarter",
  "previous year",
);

const ofEvent = oneOf(
  { aggregate: "count" },
  { aggregate: "count", where: "properties.total > 0.15" },
  ...["sum", "avg", "min", "max"].map((aggregate) => ({ aggregate, of: "properties.total" })),
  ...["first", "last", "distinct", "top", "list"].map((aggregate) => ({ aggregate, of: "properties.sku" })),
  ...["first", "max", "list"].map((aggregate) => ({ aggregate, of: "time" })),
  { aggregate: "distinct", of: "date" },
  { aggregate: "sum", of: "properties.total + properties.order_id" },
  { aggregate: "top", of: "properties.order_id + properties.total" },
  { aggregate: "list", of: "properties.sku", unique: true, limit: 3 },
  { aggregate: "list", of: "properties.sku", unique: true, limit: 2, order: "oldest" },
  { aggregate: "top", of: "event", limit: 2 },
  { aggregate: "tally", of: "properties.total", by: "properties.sku", limit: 3 },
  { aggregate: "sessions" },
  { aggregate: "sessions", gap: "2h" },
  {
    aggregate: "funnel",
    within: "2h",
    steps: [{ event: "View" }, { event: "Order" }, { event: ["Order", "Signup"] }],
  },
  {
    aggregate: "funnel",
    within: "7d",
    steps: [{ event: "Order" }, { where: "properties.total != 7" }, { event: "Order" }],
  },
);

const ofItem = oneOf(
  { aggregate: "count", where: "item.price > 0" },
  { aggregate: "sum", of: "item.price * item.quantity" },
  { aggregate: "tally", of: "item.price", by: "item.sku" },
  ...["first", "last", "list", "top"].map((aggregate) => ({ aggregate, of: "item.sku" })),
  { aggregate: "list", of: "item.sku", order: "oldest", where: "item.quantity == 2", limit: 2 },
).map((attribute) => ({ ...attribute, each: "properties.products" }));

export const attribute = fc
  .tuple(
    fc.oneof({ weight: 3, arbitrary: ofEvent }, ofItem),
    fc.record(
      {
        event: oneOf("Order", ["Order", "View"]),
        window,
        since: oneOf("Signup", ["Order", "page"]),
        once_per: oneOf("properties.order_id", "date"),
      },
      { requiredKeys: [] },
    ),
  )
  .map(([aggregate, filters]) => ({ ...aggregate, ...filters }));

/** Attributes that are partly the same from one configuration to the next, as after an edit. */
export const config = fc
  .record({
    timezone: oneOf("America/New_York", "America/New_York", "America/Havana", "Asia/Kathmandu"),
    week_starts: oneOf("monday", "monday", "sunday"),
    attributes: fc.array(attribute, { minLength: 4, maxLength: 8 }),
    audiences: fc.array(
      oneOf(
        "visits == 0",
        "traits.member == null && visits > 1",
        "[a0] == [a1]",
        "[a2] in [[0], [null], [[]]]",
        "[a3] in [[1], [2]]",
      ),
      { maxLength: 3 },
    ),
  })
  .map(({ attributes, audiences, ...calendar }) => ({
    ...calendar,
    attributes: {
      ...Object.fromEntries(attributes.map((each, index) => [`a${index}`, each])),
      spend: { event: "Order", aggregate: "sum", of: "properties.total", once_per: "properties.order_id" },
      visits: { aggregate: "sessions", window: "7d" },
      last_view: { event: "View", aggregate: "last", of: "time", since: "Order" },
      tier: { value: 'spend >= 10 ? "gold" : traits.plan' },
    },
    audiences: {
      loyal: 'tier == "gold" && visits >= 2',
      members: "traits.member",
      browsing: 'reached(last_view, "30m") && bucket("holdout") >= 20',
      renewing: 'reached(traits.plan, "-1d")',
      ...Object.fromEntries(audiences.map((condition, index) => [`u${index}`, condition])),
    },
  }));

/**
 * How far the clock moves at once. A single server's can go back, as when it is corrected. On a shared store the test's
 * clock is the store's too, which servers take to be right.
 */
export const pause = oneOf(
  1,
  30 * MINUTE_MS,
  30 * MINUTE_MS,
  DAY_MS,
  6 * DAY_MS,
  40 * DAY_MS,
  IS_EMBEDDED ? -DAY_MS : 1,
);
export const pastInstant = age.map((ageMs) => START - ageMs);

/** Low limits and few identifiers, for many crowds and tangles. */
export const tangledConfig = fc
  .tuple(fc.constantFrom(2, 3, 20), fc.constantFrom(2, 3, 20))
  .map(([accounts, devices]) => ({
    identity: {
      types: [
        { name: "user_id", limit: accounts },
        { name: "email" },
        { name: "anonymous_id", limit: devices },
        { name: "device_id", limit: devices },
      ],
    },
    attributes: { events: { aggregate: "count" }, orders: { event: "Order", aggregate: "count" } },
    audiences: { odd: "events % 2 == 1", buyers: "orders > 0", everyone: "true" },
  }));

export const named = (prefix: string, count: number) =>
  fc.option(
    fc.nat(count - 1).map((number) => prefix + number),
    { nil: undefined, freq: 3 },
  );
export const linking = fc
  .tuple(named("u", 14), named("e", 3), named("c", 7), named("d", 4), fc.constantFrom("Order", "View"))
  .map(([userId, email, anonymousId = "c0", id, event]) => ({
    ...(email && event === "View" ? { type: "identify", traits: { email } } : { type: "track", event }),
    ...{ userId, anonymousId, context: { device: { id } } },
  }));
