import fc from "fast-check";
import { DAY, HOUR, MINUTE } from "../support/stage.ts";

// A story is a list of updates. In each, some steps happen while the background is stopped, and then it catches up.

/**
 * Updates begin on a tick, and events are dated on one. Every window ends halfway between two ticks, so no edge passes
 * during the seconds in which a shared store settles.
 */
export const TICK_MS = 10 * MINUTE;

const oneOf = fc.constantFrom;
const weighted = (weight: number, kind: string, fields = {}) => ({
  weight,
  arbitrary: fc.record({ kind: fc.constant(kind), ...fields }, { noNullPrototype: true }),
});
const listOf = <T>(item: fc.Arbitrary<T>, minLength: number, maxLength: number) =>
  fc.array(item, { minLength, maxLength, size: "max" });
/** Gives the value once in `times`, and otherwise `usual`. */
const onceIn = <T>(times: number, value: fc.Arbitrary<T>, usual = undefined) =>
  fc.oneof({ weight: times - 1, arbitrary: fc.constant(usual) }, value);

const window = oneOf("35m", "125m", "1565m", "4325m", "this day");

/** Mostly now. Some are out of order, and some are history. */
const ageMs = oneOf(0, 0, 0, 0, 0, 0, TICK_MS, HOUR, 23 * HOUR, 25 * HOUR, 26 * HOUR, 3 * DAY);

const properties = fc.record({
  total: oneOf(1, 400, 600, 600, 950, 2000, -600, -2000),
  sku: oneOf("a", "b", "c"),
  order_id: oneOf(1, 2, 3, 4, 5, 6, undefined),
  products: listOf(fc.record({ sku: oneOf("a", "b"), price: oneOf(100, 700) }), 0, 2),
});

const content = fc.oneof(
  { weight: 4, arbitrary: fc.record({ type: oneOf("track"), event: oneOf("Order"), properties }) },
  { weight: 3, arbitrary: fc.record({ type: oneOf("page"), properties }) },
  fc.record({ type: oneOf("track"), event: oneOf("Signup", "Other") }),
  fc.record({ type: oneOf("identify"), traits: fc.record({ plan: oneOf("free", "pro", null) }) }),
);

const messageFrom = (sender: fc.Arbitrary<object>) =>
  fc.tuple(sender, content, ageMs).map(([ids, fields, ageMs]) => ({ ...ids, ...fields, ageMs }));

const user = oneOf("ann", "ann", "bob", "cy");
const cookie = oneOf("laptop", "phone", "tablet", "watch", "tv");
const email = oneOf("e@example.com", "f@example.com");

/** Each person keeps to devices of their own. */
const loyalSender = oneOf(
  ...[
    { userId: "ann" },
    { userId: "ann" },
    { userId: "bob" },
    { anonymousId: "laptop" },
    { anonymousId: "phone" },
  ],
  ...[
    { anonymousId: "tablet" },
    { userId: "ann", anonymousId: "laptop" },
    { userId: "bob", anonymousId: "phone" },
  ],
);

const loneMessage = messageFrom(
  fc.oneof({ weight: 2, arbitrary: fc.record({ anonymousId: cookie }) }, fc.record({ userId: user })),
);

/** It adds nothing to any figure, so only the join can fire. */
const bareLogin = fc
  .tuple(oneOf(["ann", "laptop"], ["ann", "tablet"], ["bob", "phone"], ["bob", "tv"], ["cy", "watch"]), ageMs)
  .map(([[userId, anonymousId], ageMs]) => ({ type: "identify", userId, anonymousId, ageMs }));

const anyMessage = fc.oneof(
  { weight: 7, arbitrary: loneMessage },
  { weight: 3, arbitrary: bareLogin },
  { weight: 2, arbitrary: messageFrom(fc.record({ userId: user, anonymousId: cookie })) },
  messageFrom(fc.record({ anonymousId: cookie, context: oneOf({ device: { id: "d" } }) })),
  fc
    .tuple(fc.oneof(fc.record({ userId: user }), fc.record({ anonymousId: cookie })), email, ageMs)
    .map(([ids, email, ageMs]) => ({ ...ids, type: "identify", traits: { email }, ageMs })),
);

const shopDefinitions = fc
  .record({ threshold: oneOf(900, 1000, 1500), window, delay: oneOf("35m", "1565m") })
  .map(({ threshold, window, delay }) => ({
    attributes: {
      spend: { event: "Order", aggregate: "sum", of: "properties.total" },
      orders: { event: "Order", aggregate: "count" },
      views: { event: "page", aggregate: "count" },
      recent: { event: ["page", "Order"], aggregate: "count", window },
      last_view: { event: "page", aggregate: "last", of: "time", since: "Order" },
      tier: { value: `spend >= ${threshold} ? "gold" : "standard"` },
    },
    audiences: {
      vip: 'tier == "gold"',
      prospect: "views > 0 && orders == 0",
      active: "recent > 1",
      lapsed: `reached(last_view, "${delay}")`,
      free: 'traits.plan != "pro"',
      sampled: 'views % 2 == 1 && bucket("sample") < 60',
    },
  }));

/** Each comes with a condition that a few events are likely to turn on and off. */
const AGGREGATES = [
  [{ aggregate: "count" }, "$ % 2 == 1"],
  [{ aggregate: "count", where: "properties.total > 500" }, "$ % 3 == 1"],
  ...["sum", "avg"].map((aggregate) => [{ aggregate, of: "properties.total" }, "$ > 500"]),
  [{ aggregate: "min", of: "properties.total" }, "$ < 0"],
  [{ aggregate: "max", of: "properties.total" }, "$ > 900"],
  ...["first", "last"].map((aggregate) => [{ aggregate, of: "properties.sku" }, '$ == "a"']),
  [{ aggregate: "last", of: "time" }, 'reached($, "35m")'],
  [{ aggregate: "distinct", of: "properties.order_id" }, "$ % 2 == 1"],
  [{ aggregate: "top", of: "properties.sku", limit: 2 }, '$[0] == "a"'],
  [{ aggregate: "list", of: "properties.sku", limit: 2 }, '"a" in $'],
  [{ aggregate: "list", of: "properties.sku", limit: 2, unique: true, order: "oldest" }, '$[1] == "b"'],
  [{ aggregate: "tally", of: "properties.total", by: "properties.sku", limit: 2 }, '$[0].key == "a"'],
  [{ aggregate: "sessions", gap: "15m" }, "$ % 2 == 1"],
  [
    { aggregate: "funnel", within: "45m", steps: [{ event: "page" }, { event: "Order" }, { event: "page" }] },
    "$ == 2",
  ],
  [{ aggregate: "sum", each: "properties.products", of: "item.price" }, "$ % 400 == 0"],
  [{ aggregate: "last", each: "properties.products", of: "item.sku" }, '$ == "a"'],
];

const filters = fc.record(
  {
    event: oneOf(["Order", "page"]),
    window,
    since: oneOf("Signup", ["Signup", "Other"]),
    once_per: oneOf("properties.order_id"),
  },
  { requiredKeys: [] },
);

const aggregateDefinitions = listOf(fc.tuple(oneOf(...AGGREGATES), filters), 6, 6).map((measures) => ({
  attributes: Object.fromEntries(
    measures.map(([[aggregate], filter], index) => [`a${index}`, { ...aggregate, ...filter }]),
  ),
  audiences: {
    ...Object.fromEntries(
      measures.map(([[, condition]], index) => [`in${index}`, condition.replace("$", `a${index}`)]),
    ),
    pro: 'traits.plan == "pro"',
  },
}));

const sending = (weight: number, message: fc.Arbitrary<object>, most: number) => [
  weighted(weight, "send", { messages: listOf(message, 1, most) }),
  weighted(1, "file", { messages: listOf(message, 1, most) }),
  weighted(2, "repeat", { pick: fc.nat() }),
];
const waiting = (weight: number) => weighted(weight, "wait", { ticks: oneOf(1, 3, 3, 12, 12, 150) });
const editing = (weight: number, definitions: fc.Arbitrary<object>) =>
  weighted(weight, "edit", { how: oneOf("restart", "reload"), definitions });
const ignoring = weighted(1, "ignore", { value: oneOf("bob", "cy", "phone", "tv", "nobody") });

const crash = fc.record({
  fates: listOf(oneOf("lands", "lands", "lost", "unacknowledged"), 0, 4),
  restarts: fc.boolean(),
});

/** An update has one edit at most, since the specification does not say whether an edit that is taken back is one. */
const withOneEdit = (steps) =>
  steps.filter((step) => step.kind !== "edit" || step === steps.find(({ kind }) => kind === "edit"));

/** Nor does it say by which definitions a restored profile is recorded, if they change before that is done. */
const withoutEditAtRestore = (update) =>
  update.restoreAfter
    ? { ...update, steps: update.steps.filter(({ kind }) => kind !== "edit" && kind !== "ignore") }
    : update;

function storyOf(
  settings: fc.Arbitrary<object>,
  steps,
  { mostSteps, updates, opening = fc.constant([]), restoreAfter = fc.constant(undefined) },
) {
  const update = fc
    .record({
      restoreAfter,
      steps: listOf(fc.oneof(...steps), 1, mostSteps).map(withOneEdit),
      crashes: onceIn(6, listOf(crash, 1, 3), []),
    })
    .map(withoutEditAtRestore);
  return fc
    .record({
      settings,
      opening,
      cachedProfiles: oneOf(undefined, undefined, 1, 2),
      updates: listOf(update, updates / 2, updates),
    })
    .map(({ opening, updates, ...rest }) => ({
      ...rest,
      updates: [{ steps: [{ kind: "send", messages: opening }], crashes: [] }, ...updates],
    }));
}

export const eventfulStory = storyOf(
  shopDefinitions,
  [
    ...sending(14, messageFrom(loyalSender), 4),
    waiting(5),
    editing(3, shopDefinitions),
    ignoring,
    weighted(1, "restart"),
  ],
  { mostSteps: 4, updates: 14, restoreAfter: onceIn(25, oneOf(1, 4, 150)) },
);

const ACCOUNTS = ["user_id:ann", "user_id:bob", "user_id:cy", "email:e@example.com"];

export const identityStory = storyOf(
  fc.tuple(shopDefinitions, oneOf(2, 10), oneOf(2, 500, 500)).map(([definitions, accounts, cookies]) => ({
    ...definitions,
    identity: {
      types: [
        { name: "user_id", limit: accounts },
        { name: "email" },
        { name: "anonymous_id", limit: cookies },
        { name: "device_id" },
      ],
    },
  })),
  [
    ...sending(18, anyMessage, 3),
    ...[waiting(3), editing(1, shopDefinitions), ignoring, weighted(1, "restart")],
    weighted(2, "merge", { pair: fc.uniqueArray(oneOf(...ACCOUNTS), { minLength: 2, maxLength: 2 }) }),
    weighted(3, "unlink", { pick: fc.nat() }),
    weighted(3, "undo", { correction: oneOf("merge", "unlink"), pick: fc.nat() }),
    weighted(2, "erase", { ref: oneOf(...ACCOUNTS, "anonymous_id:laptop") }),
  ],
  { mostSteps: 3, updates: 12, opening: listOf(loneMessage, 12, 20) },
);

/** The same few profiles are updated again and again, so the worker has them in its cache unless it restarts. */
export const aggregateStory = storyOf(
  aggregateDefinitions,
  [
    ...sending(30, messageFrom(fc.oneof({ weight: 3, arbitrary: oneOf({ userId: "ann" }) }, loyalSender)), 2),
    ...[waiting(2), editing(1, aggregateDefinitions), weighted(1, "restart")],
  ],
  { mostSteps: 2, updates: 40 },
);
