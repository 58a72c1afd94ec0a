import fc from "fast-check";
import { expect, test } from "vitest";
import { seeded } from "../../test/support/seeded.ts";
import { Reorderer } from "./reorderer.ts";

test("every result comes once and in order, and no pass of several is over the limit", () => {
  const property = fc.property(fc.array(fc.record({ weight: fc.nat(15), turn: fc.nat() })), (items) => {
    const reorderer = new Reorderer(items.length, 10);
    const passes = [];
    while (!reorderer.isDone) {
      for (const [place, item] of [...items.entries()].sort(([, a], [, b]) => a.turn - b.turn))
        reorderer.add(place, item, item.weight);
      passes.push(reorderer.endPass());
    }
    expect(passes.flat()).toEqual(items);
    for (const pass of passes.filter(({ length }) => length > 1))
      expect(pass.reduce((total, { weight }) => total + weight, 0)).toBeLessThanOrEqual(10);
  });
  fc.assert(property, seeded(200));
});
