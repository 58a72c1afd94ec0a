import fc from "fast-check";
import { expect, test } from "vitest";
import { cutsIn, keyAfter } from "./tombstones.ts";

const byBytes = (a: string, b: string) => Buffer.compare(Buffer.from(a), Buffer.from(b));
const key = fc.string({
  unit: fc.constantFrom(..."\0\u0001 ab~\u007f\u0080é\ud7ff\ue000\uffff😀\u{10ffff}"),
  maxLength: 4,
});

test("cutting a range again and again stays inside it, and ends at any one of its keys", () => {
  fc.assert(
    fc.property(fc.uniqueArray(key, { minLength: 3, maxLength: 3 }), fc.boolean(), (keys, isOpen) => {
      const [from, wanted, end] = keys.sort(byBytes);
      let range = { from, before: isOpen ? undefined : end };
      for (let cuts = cutsIn(range), depth = 0; cuts.length > 0; cuts = cutsIn(range)) {
        expect(depth++).toBeLessThan(50);
        const edges = [range.from, ...cuts, range.before].filter((edge) => edge !== undefined);
        expect([...new Set(edges)].sort(byBytes)).toEqual(edges);
        expect(Buffer.from(cuts.join()).toString()).toBe(cuts.join());
        const next = edges.findIndex((edge) => byBytes(edge, wanted) > 0);
        range = { from: edges.at(next < 0 ? -1 : next - 1), before: edges[next] };
      }
      expect(range).toEqual({ from: wanted, before: keyAfter(wanted) });
    }),
  );
});
