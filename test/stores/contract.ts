import fc from "fast-check";
import { expect, test } from "vitest";
import type { Range, Store } from "../../src/core/store.ts";
import { rowsOf } from "../support/harness.ts";
import { seeded } from "../support/seeded.ts";

const P: Range = { table: "events", partition: "p" };
const put = (key: string, value = `value of ${key}`, range = P) => ({ ...range, key, value });
const numbered = (count: number) =>
  Array.from({ length: count }, (_, index) => String(index).padStart(5, "0"));

/** What every `Store` must do. `open` gives an empty one. */
export function storeContract(open: () => Promise<Store>) {
  const keysIn = async (store: Store, scan: object = {}) =>
    (await store.scan([{ ...P, limit: 10_000, ...scan }]))[0].map(({ key }) => key);

  test("gets what was written, in the order asked", async () => {
    const store = await open();
    await store.write([put("a"), put("b", ""), put("c")]);
    await store.write([put("a", "newer"), { ...P, key: "c", value: undefined }]);
    const values = await store.get(["b", "missing", "a", "c"].map((key) => ({ ...P, key })));
    expect(values).toEqual(["", undefined, "newer", undefined]);
  });

  test("takes empty lists", async () => {
    const store = await open();
    await store.write([]);
    expect([await store.get([]), await store.scan([]), await rowsOf(store, "events")]).toEqual([[], [], []]);
  });

  test("scans between exclusive bounds, either way, up to a limit", async () => {
    const store = await open();
    await store.write(["d", "b", "a", "bb", "c"].map((key) => put(key)));
    expect(await keysIn(store)).toEqual(["a", "b", "bb", "c", "d"]);
    expect(await keysIn(store, { after: "b", before: "d" })).toEqual(["bb", "c"]);
    expect(await keysIn(store, { after: "", limit: 2 })).toEqual(["a", "b"]);
    expect(await keysIn(store, { reverse: true, limit: 2 })).toEqual(["d", "c"]);
    expect(await keysIn(store, { reverse: true, after: "a", before: "c" })).toEqual(["bb", "b"]);
    expect(await keysIn(store, { after: "c", before: "b" })).toEqual([]);
  });

  test("keeps tables and partitions apart, also when one name begins another", async () => {
    const store = await open();
    const ranges = [
      P,
      { ...P, partition: "p1" },
      { ...P, partition: "p " },
      { ...P, table: "links" },
    ] as Range[];
    await store.write(ranges.map((range, index) => put("k", String(index), range)));
    await store.deleteRange(P);
    for (const reverse of [false, true]) {
      const found = await store.scan(ranges.map((range) => ({ ...range, limit: 9, reverse })));
      expect(found.map((rows) => rows.map(({ value }) => value))).toEqual([[], ["1"], ["2"], ["3"]]);
    }
  });

  test("holds any text, and sorts keys by their UTF-8 bytes", async () => {
    const store = await open();
    const text = fc.string({ unit: "binary", minLength: 1, maxLength: 120, size: "max" });
    let run = 0;
    const property = fc.asyncProperty(fc.uniqueArray(text, { minLength: 1 }), async (texts) => {
      const range = { ...P, partition: `run${run++}` };
      const keys = [...new Set([...texts, "\uffff", "😀", "a\0b", "a"])];
      await store.write(keys.map((key) => put(key, key, range)));
      expect(await store.get(keys.map((key) => ({ ...range, key })))).toEqual(keys);
      expect(await keysIn(store, range)).toEqual(
        keys.sort((a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b))),
      );
    });
    await fc.assert(property, seeded(30));
  });

  test("holds values of several megabytes", async () => {
    const store = await open();
    const large = "é".repeat(1_500_000);
    await store.write([put("a", large), put("b", large), put("c", large)]);
    const [rows] = await store.scan([{ ...P, limit: 3 }]);
    expect(rows.map(({ value }) => value === large)).toEqual([true, true, true]);
    expect((await rowsOf(store, "events")).map(({ key }) => key)).toEqual(["a", "b", "c"]);
  });

  test("gets, scans, walks and deletes more rows than fit in a page", async () => {
    const store = await open();
    const keys = numbered(2500);
    await store.write([...keys.map((key) => put(key, key)), put("x", "x", { ...P, partition: "q" })]);
    expect(await store.get(keys.map((key) => ({ ...P, key })))).toEqual(keys);
    expect(await keysIn(store)).toEqual(keys);
    const walked = await rowsOf(store, "events");
    expect(walked.filter(({ partition }) => partition === "p").map(({ key }) => key)).toEqual(keys);
    expect(walked).toContainEqual({ partition: "q", key: "x", value: "x" });
    await store.deleteRange({ ...P, after: "00000", before: "02499" });
    expect(await keysIn(store)).toEqual(["00000", "02499"]);
  });

  test("a row written after its range was deleted is there", async () => {
    const store = await open();
    await store.write([put("a")]);
    await store.deleteRange(P);
    await store.write([put("a")]);
    expect(await keysIn(store)).toEqual(["a"]);
  });

  test("shows each of many concurrent writes as soon as it resolves", async () => {
    const store = await open();
    const seen = numbered(200).map(async (key) => {
      await store.write([put(key)]);
      return (await keysIn(store, { before: `${key}!`, reverse: true, limit: 1 }))[0];
    });
    expect(await Promise.all(seen)).toEqual(numbered(200));
  });

  test("lets exactly one of racing compare-and-sets win", async () => {
    const store = await open();
    const row = { table: "meta", partition: "p", key: "lease" } as const;
    let holder: string | undefined;
    for (const round of ["first", "second"]) {
      const won = await Promise.all(
        numbered(10).map((name) => store.compareAndSet(row, holder, round + name)),
      );
      expect(won.filter(Boolean)).toHaveLength(1);
      holder = round + numbered(10)[won.indexOf(true)];
      expect(await store.get([row])).toEqual([holder]);
    }
    expect(await store.compareAndSet({ ...row, key: "absent" }, "expected", "new")).toBe(false);
  });
}
