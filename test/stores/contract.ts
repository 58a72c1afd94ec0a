import fc from "fast-check";
import { expect, test } from "vitest";
import { MAX_SHARED_VALUE_BYTES, type Range, type Store } from "../../src/core/store.ts";
import { rowsOf } from "../support/harness.ts";
import { seeded } from "../support/seeded.ts";

const P: Range = { table: "links", partition: "p" };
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
    expect([await store.get([]), await store.scan([]), await rowsOf(store, "links")]).toEqual([[], [], []]);
  });

  test("scans between exclusive bounds, up to a limit", async () => {
    const store = await open();
    await store.write(["d", "b", "a", "bb", "c"].map((key) => put(key)));
    expect(await keysIn(store)).toEqual(["a", "b", "bb", "c", "d"]);
    expect(await keysIn(store, { after: "b", before: "d" })).toEqual(["bb", "c"]);
    expect(await keysIn(store, { after: "", limit: 2 })).toEqual(["a", "b"]);
    expect(await keysIn(store, { after: "c", before: "b" })).toEqual([]);
  });

  test("keeps tables and partitions apart, also when one name begins another", async () => {
    const store = await open();
    const ranges = [
      P,
      { ...P, partition: "p1" },
      { ...P, partition: "p " },
      { ...P, table: "meta" },
    ] as Range[];
    await store.write(ranges.map((range, index) => put("k", String(index), range)));
    await store.deleteRange(P);
    const found = await store.scan(ranges.map((range) => ({ ...range, limit: 9 })));
    expect(found.map((rows) => rows.map(({ value }) => value))).toEqual([[], ["1"], ["2"], ["3"]]);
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
    expect((await rowsOf(store, "links")).map(({ key }) => key)).toEqual(["a", "b", "c"]);
  });

  test("gets, scans, walks and deletes more rows than fit in a page", async () => {
    const store = await open();
    const keys = numbered(2500);
    await store.write([...keys.map((key) => put(key, key)), put("x", "x", { ...P, partition: "q" })]);
    expect(await store.get(keys.map((key) => ({ ...P, key })))).toEqual(keys);
    expect(await keysIn(store)).toEqual(keys);
    const walked = await rowsOf(store, "links");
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
      return (await keysIn(store, { before: `${key}!` })).at(-1);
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

  test("compares and sets a value of the largest size, and deletes by comparing", async () => {
    const store = await open();
    const row = { table: "rollups", partition: "p", key: "head" } as const;
    const [a, b] = ["a", "b"].map((letter) => letter.repeat(MAX_SHARED_VALUE_BYTES));
    const outcomes = [];
    for (const [expected, value] of [
      [undefined, a],
      [a, b],
      [a, undefined],
      [b, undefined],
      [b, ""],
      [undefined, ""],
      [undefined, "x"],
    ])
      outcomes.push(await store.compareAndSet(row, expected, value));
    expect(outcomes).toEqual([true, true, false, true, false, true, false]);
    expect(await rowsOf(store, "rollups")).toEqual([{ partition: "p", key: "head", value: "" }]);
  });

  test("looks up, overwrites and deletes rows of seen", async () => {
    const store = await open();
    const rows = ["p", "q"].flatMap((partition) =>
      numbered(70).map((key) => put(key, partition + key, { table: "seen", partition })),
    );
    await store.write(rows);
    const changes = [
      { ...rows[3], value: undefined },
      { ...rows[80], value: "newer" },
    ];
    await store.write(changes);
    expect(await store.get(rows)).toEqual(
      rows
        .with(3, changes[0])
        .with(80, changes[1])
        .map(({ value }) => value),
    );
    expect(await rowsOf(store, "seen")).toHaveLength(139);
  });

  test.each(["events", "nodes", "work"] as const)(
    "keeps %s in order however its keys spread over time",
    async (table) => {
      const store = await open();
      const stamp = fc.string({ unit: fc.constantFrom("0", "1", "z"), minLength: 8, maxLength: 8 });
      const bound = fc.option(
        fc.tuple(stamp, fc.integer({ min: 1, max: 8 })).map(([text, length]) => text.slice(0, length)),
        { nil: undefined },
      );
      const bounds = fc.record({ after: bound, before: bound });
      const inside =
        ({ after = "", before = "~" }) =>
        (key: string) =>
          key > after && key < before;
      const keys = fc.uniqueArray(stamp, { minLength: 1, maxLength: 300, size: "max" });
      const scans = fc.array(fc.tuple(bounds, fc.integer({ min: 1, max: 300 })), { minLength: 5 });
      let run = 0;
      const property = fc.asyncProperty(keys, scans, bounds, async (written, asked, deleted) => {
        const range = { table, partition: `run${run++}` };
        await store.write(written.map((key) => put(key, key, range)));
        let expected = written.toSorted();
        for (const round of ["before deleting", "after"]) {
          for (const [within, limit] of asked)
            expect(await keysIn(store, { ...range, ...within, limit }), round).toEqual(
              expected.filter(inside(within)).slice(0, limit),
            );
          expect(await store.get(written.slice(0, 9).map((key) => ({ ...range, key })))).toEqual(
            written.slice(0, 9).map((key) => expected.find((each) => each === key)),
          );
          const walked = (await rowsOf(store, table)).filter(
            ({ partition }) => partition === range.partition,
          );
          expect(walked.map(({ key }) => key)).toEqual(expected);
          await store.deleteRange({ ...range, ...deleted });
          await store.write([{ ...range, key: written[0], value: undefined }]);
          expected = expected.filter((key) => !inside(deleted)(key) && key !== written[0]);
        }
      });
      await fc.assert(property, seeded(6));
    },
  );
}
