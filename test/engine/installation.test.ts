import { describe, expect, test } from "vitest";
import { compileConfig } from "../../src/core/config/config.ts";
import { openEngine } from "../../src/engine/engine.ts";
import { Reference } from "../reference/reference.ts";
import { Harness, withNamespace } from "../support/harness.ts";
import { MemoryStore } from "../support/memory-store.ts";

const typed = (...types: (string | object)[]) => ({
  identity: { types: types.map((type) => (typeof type === "string" ? { name: type } : type)) },
});
const FILED = typed("user_id", "email", "anonymous_id");
const PHONE = { name: "phone", kind: "contact", from: "traits.phone" };

async function storeWith(config: object, ...batch: object[]) {
  const harness = await Harness.start(config);
  await harness.send(batch);
  await harness.settle();
  return harness;
}

describe("a store with events refuses", () => {
  const login = { type: "page", userId: "A", anonymousId: "c" };

  test.each([
    ["a removed type", typed("user_id", "anonymous_id")],
    ["another order", typed({ name: "email", kind: "account" }, "user_id", "anonymous_id")],
    ["another from", typed({ name: "user_id", from: "properties.id" }, "email", "anonymous_id")],
  ])("%s", async (_, config) => {
    const harness = await storeWith(FILED, login);
    await expect(harness.restart(config)).rejects.toThrow(
      "filed under the identity types [user_id, email, anonymous_id]",
    );
    await harness.restart(FILED);
    expect((await harness.profile("anonymous_id:c"))?.eventCount).toBe(1);
  });

  test("another namespace", async () => {
    const harness = await storeWith({}, login);
    const identity = { namespace: "11111111-1111-4111-8111-111111111111" };
    await expect(harness.restart({ identity })).rejects.toThrow(/namespace 3b1f8c1e/);
  });

  test("a new type that would be some stored event's anchor, and is left as it was", async () => {
    const identify = { type: "identify", traits: { phone: "555" } };
    const harness = await storeWith(FILED, { ...identify, userId: "A" }, { ...identify, anonymousId: "k" });
    await expect(harness.restart(typed("user_id", "email", PHONE, "anonymous_id"))).rejects.toThrow(
      "new identity type phone",
    );
    await harness.restart(FILED);
    expect((await harness.profile("user_id:A"))?.identifiers).toHaveLength(1);
  });

  test.each([2, 99])("the format %i", async (format) => {
    const harness = await storeWith({}, login);
    const row = { table: "meta", partition: "installation", key: "record" } as const;
    const [record] = await harness.store.get([row]);
    await harness.store.compareAndSet(row, record, JSON.stringify({ ...JSON.parse(String(record)), format }));
    await expect(harness.restart({})).rejects.toThrow(`The store has format ${format}`);
  });
});

test("a store with no events takes any types", async () => {
  const harness = await Harness.start(FILED);
  await harness.restart(typed("anonymous_id"));
  await harness.send([{ type: "page", userId: "A", anonymousId: "c" }]);
  expect((await harness.profile("anonymous_id:c"))?.identifiers).toHaveLength(1);
});

describe("as if the history had arrived under it", () => {
  const batch = [
    {
      type: "identify",
      userId: "A",
      anonymousId: "c",
      traits: { phone: "555" },
      context: { device: { id: "d" } },
    },
    { type: "page", userId: "B", anonymousId: "c" },
    { type: "page", anonymousId: "c", context: { traits: { email: "e@example.com" } } },
    { type: "page", anonymousId: "k", context: { device: { id: "d" } } },
    { type: "identify", anonymousId: "m", traits: { email: "test@example.com", plan: "pro" } },
    { type: "identify", anonymousId: "n", traits: { email: "test@example.com" } },
    { type: "identify", traits: { email: "test@example.com" } },
    { type: "identify", userId: "B", traits: { email: "test@example.com" } },
  ].map((event, index) => ({ ...event, messageId: `m${index}` }));
  const refs = [
    "user_id:A",
    "user_id:B",
    "email:test@example.com",
    "email:e@example.com",
    ...["c", "k", "m", "n"].map((value) => `anonymous_id:${value}`),
  ];

  test.each([
    ["added types", typed("user_id", "email", PHONE, "anonymous_id", "device_id")],
    ["a lower limit", typed({ name: "user_id", limit: 1 }, "email", "anonymous_id")],
    [
      "other kinds",
      typed({ name: "user_id", kind: "device" }, { name: "email", kind: "device" }, "anonymous_id"),
    ],
    ["ignored values", { identity: { ...FILED.identity, ignore: ["Test@example.com", "c"] } }],
  ])("a store takes %s", async (_, config) => {
    const harness = await storeWith(FILED, ...batch);
    const reference = new Reference(withNamespace(config));
    reference.receive({ batch }, Harness.START);
    const read = () => Promise.all(refs.map((ref) => harness.profile(ref)));
    const before = await read();
    await harness.restart(config);
    expect(await read()).toEqual(reference.lookUpAll(refs, harness.now));
    expect(await read()).not.toEqual(before);
  });

  test("ignoring a value by mistake loses no event", async () => {
    const harness = await storeWith(FILED, ...batch);
    const before = await harness.profile("user_id:B");
    await harness.restart({ identity: { ...FILED.identity, ignore: ["test@example.com"] } });
    await harness.restart(FILED);
    expect(await harness.profile("user_id:B")).toEqual(before);
  });
});

test("each installation has a namespace of its own, which lasts", async () => {
  const idIn = async (store: MemoryStore) => {
    const harness = await Harness.start({}, new MemoryStore());
    harness.engine = await openEngine(store, compileConfig({}), Date.now);
    await harness.send([{ type: "page", userId: "A" }]);
    return (await harness.profile("user_id:A"))?.id;
  };
  const store = new MemoryStore();
  const id = await idIn(store);
  expect(await idIn(store)).toBe(id);
  expect(await idIn(new MemoryStore())).not.toBe(id);
});
