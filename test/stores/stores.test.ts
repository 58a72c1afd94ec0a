import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { EmbeddedStore } from "../../src/stores/embedded/embedded.ts";
import { embeddedStore, rowsOf } from "../support/harness.ts";
import { MemoryStore } from "../support/memory-store.ts";
import { seeded } from "../support/seeded.ts";
import { tempFolder } from "../support/server.ts";
import { IS_EMBEDDED, openSharedStore, TEST_STORE } from "../support/test-store.ts";
import { storeContract } from "./contract.ts";

describe.runIf(!IS_EMBEDDED)(TEST_STORE, () => {
  storeContract(() => openSharedStore());

  test("forgets a row when its time to live is over, counted from its last write", async () => {
    const store = await openSharedStore();
    const range = { table: "meta", partition: "p" } as const;
    const put = (key: string, ttlSeconds?: number) => ({ ...range, key, value: `${ttlSeconds}`, ttlSeconds });
    await store.write([put("a", 600), put("b", 1), put("c")]);
    await store.write([put("a", 1), put("b", 600)]);
    const firstTwo = async () => (await store.scan([{ ...range, limit: 2 }]))[0].map(({ value }) => value);
    await expect.poll(firstTwo, { timeout: 20_000 }).toEqual(["600", "undefined"]);
    expect(await store.get([{ ...range, key: "a" }])).toEqual([undefined]);
  });

  test("keeps the highest version of a row, a deletion too, in whatever order they land", async () => {
    const store = await openSharedStore();
    const range = { table: "members", partition: "p" } as const;
    const writes = [
      ["aaaa", 2, "new"],
      ["aaaa", 1, "old"],
      ["bbbb", 2],
      ["bbbb", 1, "old"],
      ["cccc", 1],
      ["cccc", 2, ""],
      ["aaaa", 1],
    ];
    for (const [key, version, value] of writes) await store.write([{ ...range, key, version, value }]);
    expect(await store.scan([{ ...range, limit: 2 }])).toEqual([
      [
        { key: "aaaa", value: "new" },
        { key: "cccc", value: "" },
      ],
    ]);
    expect(await store.get([{ ...range, key: "bbbb" }])).toEqual([undefined]);
  });

  test("tells its time", async () => {
    const store = await openSharedStore();
    const [before, told, after] = [Date.now(), await store.sharing?.now(), Date.now()];
    expect([before <= Number(told), Number(told) <= after]).toEqual([true, true]);
  });
});

describe.runIf(IS_EMBEDDED)("the in-memory store", () => storeContract(async () => new MemoryStore()));

describe.runIf(IS_EMBEDDED)("the embedded store", () => {
  storeContract(embeddedStore);

  test.each(["events", "links"] as const)(
    "scans %s as the plainest store does, after any changes",
    async (table) => {
      const stores = [await embeddedStore(), new MemoryStore()];
      const key = fc.oneof(
        { weight: 200, arbitrary: fc.nat(30).map(String) },
        { weight: 1, arbitrary: fc.constantFrom("1\uffff", "1😀") },
      );
      const value = fc.constantFrom("", "short", "long".repeat(100), undefined);
      const bound = fc.option(fc.oneof(key, fc.constant("1\uffff")), { nil: undefined });
      const step = fc.tuple(
        fc.array(fc.record({ key, value })),
        fc.record({ after: bound, before: bound, limit: fc.integer({ min: 1, max: 20 }) }),
      );
      let run = 0;
      const property = fc.asyncProperty(fc.array(step, { minLength: 8 }), async (steps) => {
        const range = { table, partition: `run${run++}` };
        for (const [changes, scan] of steps) {
          const [found, expected] = await Promise.all(
            stores.map(async (store) => {
              await store.write(changes.map((change) => ({ ...range, ...change })));
              return store.scan([{ ...range, ...scan }]);
            }),
          );
          expect(found).toEqual(expected);
        }
      });
      await fc.assert(property, seeded(60));
    },
  );

  test("finishes the writes under way when it is closed", async () => {
    const folder = tempFolder();
    const store = await EmbeddedStore.open(folder);
    const written = store.write([{ table: "meta", partition: "p", key: "k", value: "v" }]);
    await Promise.all([store.close(), written]);
    expect(await rowsOf(await embeddedStore(folder), "meta")).toEqual([
      { partition: "p", key: "k", value: "v" },
    ]);
  });
});
