// biome-ignore-all lint/suspicious/noTemplateCurlyInString: a configuration names a variable in this way.
import { expect, test } from "vitest";
import { emptyResult } from "../measure.ts";
import { parseConfig } from "./yaml.ts";

const BASE =
  "attributes: { orders: { aggregate: count } }\naudiences: { buyer: orders > 0 }\npolicies: { mail: { when: consent.email } }\n";
const parse = (text: string) => parseConfig(text, "b.yaml", { KEY: "hush" });
const action = (options: string) => `${BASE}actions: { a: { ${options} } }`;
const hook = (options: string) => action(`on: { event: page }, webhook: { ${options} }`);
const sync = (options: string) =>
  `${BASE}syncs: { s: { add: { url: 'http://h/' }, remove: { url: 'http://h/' }, ${options} } }`;
const HOOK = "webhook: { url: 'http://h/', body: {} }";

test.each([
  [action(`on: erased, policy: mail, ${HOOK}`), "takes no policy"],
  [action(`on: erased, payload: { value: orders }, ${HOOK}`), 'unknown name "orders"'],
  [action(`on: erase, ${HOOK}`), 'Did you mean "erased"?'],
  [action("on: manual"), "needs a webhook"],
  [action("on: { event: page }, policy: mial"), 'Did you mean "mail"?'],
  [action("on: { event: page }, holdout: 110"), "from 0 to 100"],
  [action("on: { event: page }, holdout: tenth"), "from 0 to 100"],
  [action("on: { event: page }, expires: 1h"), "only a webhook"],
  [action("on: { event: page }, goal: { event: Order }"), "within: it is missing"],
  [hook("url: 'http://{traits.host}/${KEY}', body: {}"), "not in the host"],
  [hook("url: 'http://h{traits.x}/${KEY}', body: {}"), "not in the host"],
  [hook("url: 'http://h/${KEY}/{traits.x', body: {}"), "no partner"],
  [hook("url: 'http://h/${KEY}/{trait.x}', body: {}"), 'Did you mean "traits"?'],
  [hook("url: 'http://h/', body: { a: { value: '\"${KEY}\" +' } }"), "cannot be part of an expression"],
  [hook("url: 'http://h/{sha256(\"${KEY}\")}', body: {}"), "cannot be part of an expression"],
  [hook("url: 'http://h/', headers: 'Authorization: ${KEY}'"), "expected a map"],
  [hook('url: "http://h/", headers: { A: "${KEY}\\nB: c" }'), "one line"],
  [hook("url: 'http://h/', headers: { Host: other }"), "set for you"],
  [hook("url: 'http://h/', method: get, body: {}"), "a GET has no body"],
  [hook("url: 'http://h/', body: {}, rate: fast"), "10/s"],
  [sync("audience: buyers, record: { value: orders }"), 'Did you mean "buyer"?'],
  [sync("audience: buyer"), "record: it is missing"],
  [sync("audience: buyer, record: { email: traits.email }"), "the same for everyone"],
  [sync("audience: buyer, record: { value: properties.x }"), 'unknown name "properties"'],
  ["attributes: { consent: { value: '1' } }\npolicies: { p: { when: consent > 0 } }", "Rename the attribute"],
  ["audiences: { a: b, b: '!a' }", "these audiences depend on each other in a cycle: a → b → a"],
  ["audiences: { a: consent.Ads == true, b: consent.ads == true }", "Spell them alike"],
  ["token_secret: ${KEY}", "at least 32"],
])("%s is refused, and no secret is shown", (text, message) => {
  expect(() => parse(text)).toThrow(message);
  expect(() => parse(text)).not.toThrow("hush");
});

test("an audience may name another, and an attribute hides one of its own name", () => {
  const { definitions } = parse(
    "attributes: { c: { value: 'false' } }\naudiences: { a: b && !c, b: 'true', c: 'true' }",
  );
  expect(definitions.audiencesOf({ profileId: "p", now: 0, resultOf: emptyResult }).audiences).toEqual([
    "a",
    "b",
    "c",
  ]);
});

test("an audience's meaning changes with one that it names", () => {
  const meaningWith = (b: string) => parse(`audiences: { a: b, b: '${b}' }`).definitions.audiences[0].meaning;
  expect(meaningWith("true")).not.toBe(meaningWith("false"));
});

test("a record whose expressions all give null is skipped, whatever constants it has", () => {
  const recordOf = (email: string) =>
    parse(sync(`audience: buyer, record: { list: 7, to: [{ value: '${email}' }] }`)).syncs[0].recordOf({
      profileId: "p",
      now: 0,
      resultOf: emptyResult,
    }).value;
  expect(recordOf("sha256(traits.email)")).toBeNull();
  expect(recordOf('sha256("abc")')).toEqual({
    list: 7,
    to: ["ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"],
  });
});
