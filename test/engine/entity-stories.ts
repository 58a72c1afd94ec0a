import fc from "fast-check";
import { withNamespace } from "../support/harness.ts";
import { age, attribute, maybe, properties, START } from "./stories.ts";

const oneOf = fc.constantFrom;

/** Every key that a story can give, and some that it cannot. */
export const KEYS = {
  company: ["acme", "bolt", "7", "null"],
  product: ["a", "b", "c", "42", "__proto__"],
  device: ["d", "e"],
};

const companyKey = oneOf("acme", "acme", " acme ", "bolt", 7, "null");

const who = fc.oneof(
  { weight: 1, arbitrary: fc.constant({}) },
  {
    weight: 4,
    arbitrary: fc.record({
      userId: maybe(oneOf("A", "A", "B", 7), 3),
      anonymousId: maybe(oneOf("c", "c", "k", "m")),
    }),
  },
);

const context = fc.record({
  groupId: maybe(companyKey, 3),
  device: oneOf(undefined, undefined, undefined, { id: "d" }, { id: "e" }),
});

const traits = fc.dictionary(
  oneOf("plan", "plan", "size", "constructor"),
  oneOf("free", "pro", "pro", 3, null),
);

const what = fc.oneof(
  {
    weight: 6,
    arbitrary: fc.record({
      type: oneOf("track"),
      event: oneOf("Order", "Order", "View", "Signup"),
      properties,
    }),
  },
  { weight: 2, arbitrary: fc.record({ type: oneOf("group"), groupId: companyKey, traits }) },
  { weight: 1, arbitrary: fc.record({ type: oneOf("identify"), traits }) },
  { weight: 1, arbitrary: fc.constant({ type: "page" }) },
);

/** A Segment message with no id and no time, which may name nobody. */
export const undated = fc
  .tuple(who, context, what)
  .map(([ids, context, content]) => ({ ...ids, context, ...content }));

export const message = fc.tuple(undated, age).map(([each, ageMs]) => ({ ...each, timestamp: START - ageMs }));

const some = fc
  .array(attribute, { minLength: 1, maxLength: 4 })
  .map((attributes) => Object.fromEntries(attributes.map((each, index) => [`a${index}`, each])));

const company = fc
  .tuple(
    oneOf("groupId != null ? groupId : context.groupId", "context.groupId", "[groupId, context.groupId]"),
    some,
    oneOf(1, 2),
  )
  .map(([key, attributes, seats]) => ({
    key,
    traits_from: "group",
    attributes: {
      ...attributes,
      seats: { aggregate: "distinct", of: "ids.user_id", window: "7d" },
      orders: { event: "Order", aggregate: "count" },
      label: { value: "[key, traits.plan, orders]" },
    },
    audiences: { big: `seats >= ${seats}`, paying: 'traits.plan == "pro"', odd: "orders % 2 == 1" },
  }));

const product = fc
  .tuple(oneOf("properties.sku", "properties.products.map(each, each.sku)"), some)
  .map(([key, attributes]) => ({
    key,
    traits_from: ["Signup", "identify"],
    attributes: {
      ...attributes,
      sold: { each: "properties.products", where: "item.sku == key", aggregate: "sum", of: "item.quantity" },
      lately: { aggregate: "count", window: "4h" },
    },
    audiences: { hot: "lately >= 2", cold: "lately == 0" },
  }));

const device = {
  key: "ids.device_id",
  attributes: { accounts: { aggregate: "distinct", of: "ids.user_id" } },
  audiences: { shared: "accounts > 1" },
};

/** People's definitions read whichever of the types there are. */
export function settingsWith(entities, more = {}) {
  const { company, product, device } = entities;
  return {
    ...more,
    entities: JSON.parse(JSON.stringify(entities)),
    attributes: {
      orders: { event: "Order", aggregate: "count" },
      ...(company && {
        employer: {
          value: "[company, company.key, company.seats, company.traits.plan, company.a0, company.big]",
        },
        is_paid_for: { value: "company.paying" },
      }),
      ...(product && { last_product: { value: "[product.sold, product.a0]" } }),
    },
    audiences: {
      buyers: "orders > 0",
      ...(company && {
        at_big: "company.big",
        sponsored: "orders > 0 && is_paid_for",
        at_even: "!company.odd",
      }),
      ...(company && { at_acme: 'company == "acme"' }),
      ...(company && product && { either: "product.hot || company.odd" }),
      ...(device && { on_shared: "device.shared" }),
    },
  };
}

export const entities = fc.record({
  company: maybe(company, 6),
  product: maybe(product, 4),
  device: maybe(fc.constant(device)),
});

/** A company whose audiences change by events, traits and time, and people who follow them. */
export function followingShop({ seats = 2, key = "context.groupId" } = {}) {
  return {
    entities: {
      company: {
        key,
        traits_from: "group",
        attributes: { seats: { event: "Used", aggregate: "distinct", of: "ids.user_id", window: "3d" } },
        audiences: { big: `seats >= ${seats}`, paying: 'traits.plan == "pro"' },
      },
    },
    attributes: { orders: { event: "Order", aggregate: "count", window: "2d" } },
    audiences: {
      at_big: "company.big",
      buyer: 'company.big && traits.role == "admin"',
      unpaid: "orders > 0 && !company.paying",
    },
  };
}

/** Gives the entries and exits of every audience, a company's too, one action with `backfill` and one without. */
export function withEntityActions(settings) {
  const ofCompany = Object.keys(settings.entities.company.audiences).map((name) => `company.${name}`);
  const webhook = { url: "http://127.0.0.1/", secret: "c2VjcmV0" };
  const actions = [...Object.keys(settings.audiences), ...ofCompany].flatMap((audience) =>
    ["entered", "exited"].flatMap((type) => {
      const name = `${type}__${audience.replace(".", "_")}`;
      return [
        [name, { on: { [type]: audience }, webhook }],
        [`${name}__backfill`, { on: { [type]: audience }, backfill: true, webhook }],
      ];
    }),
  );
  return { ...withNamespace(settings), actions: Object.fromEntries(actions) };
}
