import { expect, test } from "vitest";
import { definitionsIn, differences, isUsedBy, withLiveDefinition } from "./definitions.ts";

const LIVE = "attributes:\n  n: { aggregate: count, window: 7d }\naudiences:\n  a: n > 0\n";
const compared = (draft: string) => differences(definitionsIn(LIVE), definitionsIn(draft));

test("layout and order are no difference, and a value is one", () => {
  const draft = "audiences: { a: 'n > 0' }\nattributes:\n  n:\n    window: 7d\n    aggregate: count";
  expect(compared(draft)).toEqual([]);
  expect(compared(draft.replace("7d", "8d"))).toEqual([
    { section: "attributes", name: "n", change: "changed" },
  ]);
});

test.each(["", "audiences:", "- a", "attributes: text"])(
  "the live definitions can be put back into %j",
  (draft) => {
    const mended = compared(draft).reduce((text, each) => withLiveDefinition(text, LIVE, each), draft);
    expect([compared(draft).length, compared(mended)]).toEqual([2, []]);
  },
);

test.each(["a: [", "a: *missing"])("%j cannot be compared", (draft) =>
  expect(definitionsIn(draft)).toBeUndefined(),
);

test("an action uses an attribute that its condition reads, and not a trait or text of that name", () => {
  const uses = (when: string) => isUsedBy({ on: {}, when }, { section: "attributes", name: "n" });
  expect(["n > 1", 'traits.n == "n"'].map(uses)).toEqual([true, false]);
});
