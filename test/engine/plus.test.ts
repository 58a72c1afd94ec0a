import { expect, test } from "vitest";
import { Harness } from "../support/harness.ts";

const order = (properties: object) => ({ type: "track", event: "Order", userId: "A", properties });

test("+ joins numerals in a key or a value, and adds them for an aggregate of numbers", async () => {
  const of = "properties.order + properties.line";
  const harness = await Harness.start({
    attributes: {
      lines: { aggregate: "count", once_per: of },
      keys: { aggregate: "list", of },
      ...Object.fromEntries(["sum", "avg", "min", "max"].map((aggregate) => [aggregate, { aggregate, of }])),
      tally: { aggregate: "tally", of, by: of },
      pieced: { aggregate: "sum", of: 'properties.order + "." + properties.line' },
      one: { value: "1" },
      score: { value: "string(one) + string(lines)" },
    },
  });
  await harness.send([order({ order: "100", line: "2" }), order({ order: "101", line: "1" })]);
  expect((await harness.profile("user_id:A"))?.attributes).toEqual({
    lines: 2,
    keys: ["1011", "1002"],
    ...{ sum: 204, avg: 102, min: 102, max: 102 },
    tally: [
      { key: "1011", total: 102 },
      { key: "1002", total: 102 },
    ],
    pieced: 201.3,
    one: 1,
    score: "12",
  });
});

test("an identifier made of two numerals keeps two people apart", async () => {
  const phone = { name: "phone", kind: "contact", from: "traits.dial + traits.phone" };
  const harness = await Harness.start({ identity: { types: [phone] } });
  await harness.send([
    { type: "identify", traits: { dial: "+44", phone: "7700" } },
    { type: "identify", traits: { dial: "+1", phone: "7743" } },
  ]);
  expect((await harness.profile("phone:+447700"))?.eventCount).toBe(1);
  expect((await harness.profile("phone:+17743"))?.eventCount).toBe(1);
});
