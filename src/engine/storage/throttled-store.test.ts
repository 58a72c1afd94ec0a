import { setImmediate } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { MemoryStore } from "../../../test/support/memory-store.ts";
import { shouldYield } from "../../util/scheduler.ts";
import { throttledStore } from "./throttled-store.ts";

test.each(["get", "scan"] as const)("a %s does not begin once the slice has run out", async (method) => {
  const store = new MemoryStore();
  const read = vi.spyOn(store, method);
  while (!shouldYield());
  const reading = throttledStore(store, () => setImmediate())[method]([]);
  expect(read).not.toHaveBeenCalled();
  expect(await reading).toEqual([]);
});
