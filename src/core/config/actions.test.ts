import { expect, test } from "vitest";
import { parseConfig } from "./yaml.ts";

const HOOK = "webhook: { url: 'http://127.0.0.1/h', secret: c2VjcmV0 }";
const ON = "on: { event: page }";

const parse = (attribute: string, action: string) =>
  parseConfig(
    `attributes:
  orders: { event: Order, aggregate: count }
  skus: { aggregate: list, of: properties.sku }
  x: { ${attribute} }
audiences: { buyer: orders > 0 }
actions:
  a: { ${action} }`,
    "b.yaml",
    { TEN: "10" },
  );
const parseAction = (action: string) => parse("aggregate: count", action).actions[0];

test.each([
  ["payload: {}", "on: it is missing"],
  ["on: {}", "it takes one of: event, entered, exited"],
  [`on: { event: page, entered: buyer }, ${HOOK}`, "it takes one of"],
  [`on: { entered: buyers }, ${HOOK}`, 'Did you mean "buyer"?'],
  ["on: { exited: buyer }", "needs a webhook"],
  [`on: { entered: buyer, where: orders > 1 }, ${HOOK}`, 'use "when"'],
  [`on: { entered: buyer }, public: true, ${HOOK}`, "is answered to a browser"],
  [`on: { entered: buyer }, when: properties.total > 1, ${HOOK}`, '"properties"'],
  ["on: { event: page, where: orders > 1 }", '"orders"'],
  [`${ON}, audience: byer`, 'Did you mean "buyer"?'],
  [`${ON}, when: order > 1`, 'Did you mean "orders"?'],
  [`${ON}, when: 'skus == "a"'`, "can never hold"],
  [`${ON}, caps: { count: 1 }`, 'Did you mean "cap"?'],
  [`${ON}, cap: { count: 0 }`, "a whole number from 1"],
  [`${ON}, cap: { count: 1, window: previous week }`, "counts firings up to now"],
  [`${ON}, cap: { count: 1, window: fortnight }`, "cap.window"],
  [`${ON}, public: true, payload: { a: [{ value: orders }] }`, "cannot have an expression"],
  [`${ON}, payload: { a: { value: order } }`, 'Did you mean "orders"?'],
  [`${ON}, webhook: { url: 'http://127.0.0.1/h' }`, "webhook.secret: it is missing"],
  [`${ON}, ${HOOK.replace("}", ", timeout: 2m }")}`, "at most 1m"],
])("the action { %s } is refused", (action, message) => {
  expect(() => parseAction(action)).toThrow(/^b\.yaml:7: actions\.a/);
  expect(() => parseAction(action)).toThrow(message);
});

test.each([
  ["{ url: 'ftp://127.0.0.1/hush', secret: c2VjcmV0 }", "begins with https://"],
  ["{ url: 'http://127.0.0.1/h', secret: 'hush hush!' }", "a signing secret is base64"],
  ["{ url: 'http://127.0.0.1/h', secret: hushhush12 }", "a signing secret is base64"],
  ["'http://127.0.0.1/hush'", "url and secret"],
])("the webhook %s is refused without being shown", (webhook, message) => {
  const attempt = () => parseAction(`${ON}, webhook: ${webhook}`);
  expect(attempt).toThrow(message);
  expect(attempt).not.toThrow("hush");
});

test.each([
  ["aggregate: tally, of: properties.quantity", 'needs the option "by"'],
  ["aggregate: tally, by: properties.sku", 'needs the option "of"'],
  ["aggregate: tally, by: properties.sku, of: '[1]'", "x.of"],
  ["aggregate: top, of: properties.sku, by: event", 'does not take the option "by"'],
  ["aggregate: count, since: []", "x.since"],
  ["value: orders, since: Order", '"since"'],
  ["value: reached()", "reached is written"],
  [`value: 'reached(traits.ends, "soon")'`, "reached is written"],
  ["value: 'reached(traits.ends, traits.notice)'", "reached is written"],
  ["value: reached(skus)", "skus"],
  [`value: 'reached("tomorrow")'`, "is not a time"],
  ["aggregate: count, where: reached(time)", "is about a profile"],
  ["value: bucket(traits.name)", "bucket is written"],
  [`aggregate: sum, of: 'bucket("a")'`, "is about a profile"],
])("the attribute { %s } is refused", (attribute, message) => {
  expect(() => parse(attribute, ON)).toThrow(/^b\.yaml:4: attributes\.x/);
  expect(() => parse(attribute, ON)).toThrow(message);
});

const occasion = {
  profile: { id: "p", traits: { name: "Ann" }, attributes: { orders: 2 }, audiences: [] },
  event: { properties: { total: 5 }, traits: { name: "the event's" } },
  now: 0,
};

test.each([
  [
    `[10, "10", '10', 007, -1.5, 1e3, 1234567890123456]`,
    [10, "10", "10", "007", -1.5, "1e3", "1234567890123456"],
  ],
  ['[true, "true", null, no]', [true, "true", null, "no"]],
  [`{ a: "\${TEN}", actions: null }`, { a: "10", actions: null }],
  ["{ value: 10, currency: EUR }", { value: 10, currency: "EUR" }],
  ["{ value: orders * properties.total }", 10],
  ["{ to: [{ value: traits.name }, { value: traits.absent }] }", { to: ["Ann", null] }],
])("the payload %s", (payload, expected) => {
  expect(parseAction(`${ON}, payload: ${payload}`).payload(occasion)).toEqual(expected);
});
