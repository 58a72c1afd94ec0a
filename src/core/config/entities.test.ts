import { describe, expect, test } from "vitest";
import { compileConfig } from "./config.ts";
import { interimConfig } from "./interim.ts";
import type { ConfigProblem } from "./problem.ts";

const company = {
  key: "context.groupId",
  attributes: {
    seats: { aggregate: "distinct", of: "ids.user_id" },
    views: { aggregate: "count", public: true },
  },
  audiences: { big: "seats >= 3" },
};
const webhook = { url: "http://127.0.0.1/", secret: "c2VjcmV0" };
const EVERYONE = { audiences: { all: "true" } };
const COLLEAGUES = { attributes: { colleagues: { value: "company.seats - 1" } } };
const AT_BIG = { audiences: { at_big: "company.big" } };

const typeWith = (more: object) => ({ entities: { company: { ...company, ...more } } });
const onEvent = (more: object) => ({ actions: { act: { on: { event: "Cart" }, ...more } } });
const onBig = (more: object) => ({ actions: { act: { on: { entered: "company.big" }, webhook, ...more } } });
const syncOf = (audience: string, value: string, more = {}) => ({
  syncs: { crm: { audience, record: { id: { value } }, add: webhook, remove: webhook, ...more } },
});

function problemOf(settings: object): string | undefined {
  try {
    compileConfig({ entities: { company }, token_secret: "s".repeat(32), ...settings });
  } catch (error) {
    const { path, message } = error as ConfigProblem;
    return `${path.join(".")}: ${message}`;
  }
}

const ONLY_AUDIENCES = "can read only an entity's audiences";
const ONLY_PUBLIC = "can read only its attributes that are marked public";

test.each([
  [{ entities: { Company: company } }, "entities.Company", "lower-case"],
  ...["traits", "properties", "consent", "payload", "id"].map((name) => [
    { entities: { [name]: company } },
    `entities.${name}`,
    "already has a meaning",
  ]),
  [{ attributes: { company: { aggregate: "count" } } }, "entities.company", "would be confused"],
  [{ audiences: { company: "true" } }, "entities.company", "would be confused"],
  [{ audiences: { "company.big": "true" } }, "entities.company", "would be confused"],
  [typeWith({ attributes: { key: { aggregate: "count" } } }), "entities.company.attributes.key", "own key"],
  [typeWith({ audiences: { key: "true" } }), "entities.company.audiences.key", "own key"],
  [typeWith({ audiences: { seats: "seats > 1" } }), "entities.company.audiences.seats", "company.seats"],
  [typeWith({ audiences: { traits: "seats > 1" } }), "entities.company.audiences.traits", "company.traits"],
  [typeWith({ key: "properties.total > 1" }), "entities.company.key", "properties.total > 1"],
  [typeWith({ key: "key" }), "entities.company.key", '"key"'],
  [typeWith({ audiences: { big: "consent.email" } }), "entities.company.audiences.big", '"consent"'],
  [typeWith({ audiences: { big: "company.big" } }), "entities.company.audiences.big", '"company"'],
  [{ attributes: { n: { aggregate: "count", where: "key == 'a'" } } }, "attributes.n.where", '"key"'],

  [{ audiences: { a: "company.seats > 1" } }, "audiences.a", ONLY_AUDIENCES],
  [{ audiences: { a: 'company.traits.plan == "pro"' } }, "audiences.a", ONLY_AUDIENCES],
  [{ audiences: { a: 'company["seats"] > 1' } }, "audiences.a", "company"],
  [{ audiences: { a: "has(company.traits.plan)" } }, "audiences.a", ONLY_AUDIENCES],
  [{ ...COLLEAGUES, audiences: { a: "colleagues > 1" } }, "audiences.a", ONLY_AUDIENCES],
  [
    { attributes: { ...COLLEAGUES.attributes, many: { value: "colleagues > 9" } }, audiences: { a: "many" } },
    "audiences.a",
    ONLY_AUDIENCES,
  ],
  [{ ...EVERYONE, ...syncOf("all", "company.seats") }, "syncs.crm", ONLY_AUDIENCES],
  [{ ...EVERYONE, ...COLLEAGUES, ...syncOf("all", "colleagues") }, "syncs.crm", ONLY_AUDIENCES],
  [
    {
      ...EVERYONE,
      policies: { p: { when: "company.seats > 1" } },
      ...syncOf("all", "company", { policy: "p" }),
    },
    "syncs.crm",
    ONLY_AUDIENCES,
  ],

  ...["company.seats", "company.big", "company.traits.plan"].flatMap((value) => [
    [{ attributes: { a: { value, public: true } } }, "attributes.a", ONLY_PUBLIC],
    [onEvent({ public: true, payload: { value } }), "actions.act.public", ONLY_PUBLIC],
    [onEvent({ public: true, when: `${value} != null` }), "actions.act.public", ONLY_PUBLIC],
  ]),
  [
    { attributes: { ...COLLEAGUES.attributes, a: { value: "colleagues", public: true } } },
    "attributes.a",
    ONLY_PUBLIC,
  ],
  [{ ...AT_BIG, attributes: { a: { value: "at_big", public: true } } }, "attributes.a", ONLY_PUBLIC],
  [
    { ...COLLEAGUES, ...onEvent({ public: true, payload: { value: "colleagues" } }) },
    "actions.act.public",
    ONLY_PUBLIC,
  ],
  [{ ...AT_BIG, ...onEvent({ public: true, audience: "at_big" }) }, "actions.act.public", ONLY_PUBLIC],
  [{ ...AT_BIG, ...onEvent({ public: true, when: '"at_big" in audiences' }) }, "actions.act", "audiences"],
  [
    { policies: { p: { when: "company.big" } }, ...onEvent({ public: true, policy: "p" }) },
    "actions.act.public",
    ONLY_PUBLIC,
  ],

  [onEvent({ cap: { count: 1, per: "compny" } }), "actions.act.cap.per", '"company"'],
  [{ policies: { p: { cap: { count: 1, per: "device" } } } }, "policies.p.cap.per", "entity types"],
  [onBig({ cap: { count: 1, per: "company" } }), "actions.act.cap.per", "entity types"],
  [{ attributes: { a: { value: "company.seat" } } }, "attributes.a.value", '"seats"'],
  [{ audiences: { a: "company.small" } }, "audiences.a", "small"],
  [onEvent({ payload: { value: "company.size" } }), "actions.act.payload", "size"],
  [onBig({ on: { entered: "company.small" } }), "actions.act.on.entered", "unknown audience"],
  [onBig({ payload: { value: "profile_id" } }), "actions.act.payload", "profile_id"],
  [onBig({ holdout: "10%" }), "actions.act.holdout", "about people"],
  [{ ...EVERYONE, ...onBig({ audience: "all" }) }, "actions.act.audience", "cannot be in"],
  [onEvent({ audience: "company.big" }), "actions.act.audience", "cannot be in"],
  [
    { policies: { p: { when: "true" } }, ...syncOf("company.big", "key", { policy: "p" }) },
    "syncs.crm.policy",
    "about people",
  ],
] as [object, string, string][])("mistake %# is refused", (settings, path, words) => {
  const problem = problemOf(settings);
  expect(problem?.slice(0, path.length)).toBe(path);
  expect(problem?.slice(path.length)).toContain(words);
});

test.each([
  { audiences: { a: 'company.big && company == "acme" && company.key != "bolt"' } },
  { attributes: { b: { value: "company.big" } }, audiences: { a: "b" } },
  { attributes: { a: { value: "[company, company.views]", public: true } } },
  { ...EVERYONE, ...syncOf("all", "[company, company.big]") },
  syncOf("company.big", "[key, seats, traits.plan]"),
  onEvent({
    public: true,
    payload: { value: "company.views" },
    webhook: { ...webhook, body: { value: "company.seats" } },
  }),
  onBig({ when: "big && seats > 5", audience: "company.big", cap: { count: 1 } }),
])("use %# is allowed", (settings) => {
  expect(problemOf(settings)).toBeUndefined();
});

describe("while a type is built", () => {
  const previous = { attributes: { orders: { aggregate: "count" } }, audiences: { buyers: "orders > 0" } };
  const thank = { on: { entered: "buyers" }, webhook };
  const wanted = {
    entities: { company },
    attributes: { ...previous.attributes, ...COLLEAGUES.attributes },
    audiences: { buyers: "orders > 0 && company.big" },
    policies: { rarely: { cap: { count: 1, per: "company" } } },
    actions: { thank, welcome: { ...thank, policy: "rarely" }, ...onBig({}).actions },
    ...syncOf("company.big", "key"),
  };
  const namesIn = (items: { name: string }[]): string[] => items.map(({ name }) => name);

  test("the previous definitions stand, and whatever needs the type waits", () => {
    const { definitions, building, actions, syncs } = interimConfig(
      compileConfig(wanted),
      ["company"],
      previous,
    );
    expect(definitions.audiences.map(({ condition }) => condition)).toEqual(["orders > 0"]);
    expect([definitions.attributes, definitions.entityTypes, building, actions, syncs].map(namesIn)).toEqual([
      ["orders"],
      [],
      ["company"],
      ["thank"],
      [],
    ]);
    expect(building[0]?.definitions.audiences).toEqual([]);
  });

  test("an action that does not fit goes on as it was", () => {
    const { actions } = interimConfig(compileConfig(wanted), ["company"], {
      ...previous,
      actions: { welcome: thank },
    });
    expect(actions.map(({ name, policy }) => [name, policy])).toEqual([
      ["thank", undefined],
      ["welcome", undefined],
    ]);
  });

  test("an action that fits in neither version waits", () => {
    const earlier = { ...previous, actions: { welcome: { ...thank, policy: "removed" } } };
    expect(namesIn(interimConfig(compileConfig(wanted), ["company"], earlier).actions)).toEqual(["thank"]);
  });

  test("a rekeyed type keeps its earlier key, and all that reads it goes on", () => {
    const rekeyed = compileConfig({ ...wanted, ...typeWith({ key: "groupId" }) });
    const { definitions, building, actions } = interimConfig(rekeyed, ["company"], wanted);
    const keys = [...definitions.entityTypes, ...building].map(({ edition }) => edition.rule.source);
    expect([keys, namesIn(actions)]).toEqual([
      ["context.groupId", "groupId"],
      ["thank", "welcome", "act"],
    ]);
  });
});
