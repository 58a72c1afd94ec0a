import fc from "fast-check";
import { expect, test } from "vitest";
import { seeded } from "../../../test/support/seeded.ts";
import { AGGREGATE_OPTIONS } from "../config/aggregate-options.ts";
import { sortKeyOf } from "../sort-key.ts";
import { traits } from "./traits.ts";

const plain = fc.constantFrom(0.1, 0.2, 42, "42", "a", "b", -3, { a: 1 });
const VALUES = {
  tally: fc.tuple(plain, plain),
  funnel: fc.constantFrom([0], [1], [2], [0, 1], [1, 2]),
  traits: fc.dictionary(fc.constantFrom("a", "b"), fc.constantFrom(1, 2, null)),
};
const settings = { limit: 3, unique: true, gap: 5, within: 20 };
const aggregates = Object.entries(AGGREGATE_OPTIONS).map(([name, { make }]) => [name, make(settings)]);

test.each([...aggregates, ["traits", traits]])(
  "%s merges in any order and grouping, through JSON",
  (name, aggregate) => {
    const input = fc.record({ value: VALUES[name] ?? plain, time: fc.nat(100), group: fc.nat(3) });
    const property = fc.property(fc.array(input, { maxLength: 30, size: "max" }), (inputs) => {
      const lifted = inputs
        .map(({ value, time, group }, index) => ({
          group,
          summary: aggregate.lift(value, sortKeyOf(time, index, "id", "")),
        }))
        .filter(({ summary }) => summary !== undefined);
      const untouched = structuredClone(lifted);
      const merged = (some) =>
        JSON.parse(JSON.stringify(aggregate.merge(some.map(({ summary }) => summary))));
      const [a, b, c, d] = [0, 1, 2, 3].map((wanted) =>
        merged(lifted.filter(({ group }) => group === wanted).reverse()),
      );
      const regrouped = aggregate.merge([
        aggregate.merge([d, a]),
        aggregate.merge([c, aggregate.merge([]), b]),
      ]);
      expect(aggregate.result(regrouped)).toEqual(aggregate.result(merged(lifted)));
      expect(lifted).toEqual(untouched);
    });
    fc.assert(property, seeded(100));
  },
);
