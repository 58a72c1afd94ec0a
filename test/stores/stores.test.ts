import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { EmbeddedStore } from "../../src/stores/embedded/embedded.ts";
import { embeddedStore, rowsOf } from "../support/harness.ts";
import { MemoryStore } from "../support/memory-store.ts";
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

  test.each(["events", "published"] as const)(
    "walks %s in many steps, over checkpointed and recent rows",
    async (table) => {
      const [store, model] = [await embeddedStore(), new MemoryStore()];
      const writeEvery = async (step: number, key: string, value: string | undefined, count = 3000) => {
        const numbers = Array.from({ length: count / step }, (_, index) => index * step);
        const rows = numbers.map((number) => ({ table, partition: number.toString(36), key, value }));
        await Promise.all([store.write(rows), model.write(rows)]);
      };
      await writeEvery(2, "b", "old");
      await store.checkpoint();
      await writeEvery(1, "a", "new", 6000);
      await writeEvery(3, "b", undefined);
      await writeEvery(5, "b", "new");
      const expected = (await rowsOf(model, table)).sort((a, b) =>
        Buffer.from(a.partition).compare(Buffer.from(b.partition)),
      );
      expect(await rowsOf(store, table)).toEqual(expected);
    },
  );

  test("keeps from LevelDB the rows of work that are deleted before a checkpoint", async () => {
    const folder = tempFolder();
    const store = await embeddedStore(folder);
    const work = { table: "work", partition: "0" } as const;
    await store.write(["done-1", "done-2", "waiting"].map((key) => ({ ...work, key, value: "" })));
    await store.deleteRange({ ...work, before: "waiting" });
    await store.checkpoint();
    const files = Buffer.concat(readdirSync(folder).map((name) => readFileSync(join(folder, name))));
    expect([files.includes("done-"), files.includes("waiting")]).toEqual([false, true]);
  });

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
