import { expect, test } from "vitest";
import { keysIn } from "../../core/identity/identifier.ts";
import { LinkCache } from "./link-cache.ts";

const keyOf = keysIn("3b1f8c1e-6a57-4d0b-9a43-0c6f3f5d2e71");
const [ann, laptop] = [keyOf("user_id:ann"), keyOf("anonymous_id:laptop")];

test("a link is new the first time, with an earlier time, the other way round, and once it is forgotten", () => {
  const cache = new LinkCache();
  expect([5, 5, 6, 4, 5].map((time) => cache.add(ann, laptop, time))).toEqual([
    true,
    false,
    false,
    true,
    false,
  ]);
  expect(cache.add(laptop, ann, 5)).toBe(true);
  cache.forget(ann, laptop);
  expect([cache.add(ann, laptop, 9), cache.add(laptop, ann, 9)]).toEqual([true, false]);
});

test("while most slots are empty, hardly any link is pushed out", () => {
  const cache = new LinkCache();
  const keys = Array.from({ length: 100_000 }, (_, index) => keyOf(`user_id:${index}`));
  const countNew = () => keys.filter((key) => cache.add(key, laptop, 0)).length;
  expect(countNew()).toBe(keys.length);
  expect(countNew()).toBeLessThan(keys.length / 1000);
});
