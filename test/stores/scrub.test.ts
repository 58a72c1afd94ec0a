import { randomBytes } from "node:crypto";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { ClassicLevel } from "classic-level";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { StoreUnavailable } from "../../src/core/store.ts";
import { rewriteFiles } from "../../src/stores/embedded/rewrite.ts";
import { parseTableFiles } from "../../src/stores/embedded/table-files.ts";
import { embeddedStore, Harness, rowsOf } from "../support/harness.ts";
import { plainContents } from "../support/leveldb-files.ts";
import { MemoryStore } from "../support/memory-store.ts";
import { page } from "../support/messages.ts";
import { tempFolder } from "../support/server.ts";
import { IS_EMBEDDED } from "../support/test-store.ts";

afterEach(() => {
  vi.restoreAllMocks();
  vi.useRealTimers();
});

const row = (key: string, value?: string) => ({ table: "published", partition: "p", key, value }) as const;
const filesHolding = (folder: string, word: string) =>
  readdirSync(folder).filter((name) => Buffer.concat(plainContents(join(folder, name))).includes(word));

describe.runIf(IS_EMBEDDED)("a scrub", () => {
  test.each(["the log", "a table file"])(
    "frees old rows from %s, and keeps the writes made meanwhile",
    async (place) => {
      const folder = tempFolder();
      const store = await embeddedStore(folder);
      await store.write([
        row("a", "0"),
        row("private-key", ""),
        row("m", "private-value"),
        row("é\0😀", "0"),
      ]);
      if (place !== "the log") await store.scrub();
      await store.write([row("private-key"), row("m", "public")]);
      expect(filesHolding(folder, "private")).not.toEqual([]);

      // The scrub writes the first and last key of each file again, and must not put an older value back.
      let isScrubbing = true;
      const scrubbed = store.scrub().finally(() => {
        isScrubbing = false;
      });
      for (let count = 1; isScrubbing; count++) {
        const rows = [row("a", String(count)), row("é\0😀", String(count))];
        await store.write(rows);
        expect(await store.get(rows)).toEqual([String(count), String(count)]);
      }
      expect(await scrubbed).toBeGreaterThan(0);
      expect(filesHolding(folder, "private")).toEqual([]);
      expect((await rowsOf(store, "published")).map(({ key }) => key)).toEqual(["a", "m", "é\0😀"]);
    },
  );

  test("frees a key that named a page, and the name of a partition that is now empty", async () => {
    const folder = tempFolder();
    const store = await embeddedStore(folder);
    const link = (partition: string, key: string, value?: string) =>
      ({ table: "links", partition, key, value }) as const;
    const large = "x".repeat(3000);
    await store.write([
      link("p", "a", large),
      link("p", "private-key", large),
      link("private-name", "#", ""),
    ]);
    await store.scrub();
    expect(filesHolding(folder, "lp\0private-key")).not.toEqual([]);
    await store.write([link("p", "private-key"), link("private-name", "#")]);
    await store.scrub();
    expect(filesHolding(folder, "private")).toEqual([]);
    expect(await rowsOf(store, "links")).toEqual([{ partition: "p", key: "a", value: large }]);
  });

  test("follows a large purge of events unasked", async () => {
    const folder = tempFolder();
    const store = await embeddedStore(folder);
    const events = Array.from({ length: 300 }, (_, index) => ({
      ...({ table: "events", partition: `p${index % 7}`, key: String(index) } as const),
      value: `purged ${randomBytes(2500).toString("hex")}`,
    }));
    await store.write(events);
    await store.checkpoint();
    expect(filesHolding(folder, "purged")).not.toEqual([]);
    await store.write(events.map((event) => ({ ...event, value: undefined, isRewrite: true })));
    await vi.waitFor(() => expect(filesHolding(folder, "purged")).toEqual([]), {
      timeout: 20_000,
      interval: 200,
    });
  });

  test("that fails to write has the database reopened before the next checkpoint", async () => {
    const store = await embeddedStore();
    await store.write([row("a", "before")]);
    const { batch } = ClassicLevel.prototype;
    const failing = vi.spyOn(ClassicLevel.prototype, "batch").mockImplementation(function (operations) {
      const fail = () => Promise.reject(new Error("No space left on device"));
      if (operations) return fail();
      const chained = batch.call(this);
      const write = chained.write.bind(chained);
      return Object.assign(chained, { write: (options) => (chained.length > 0 ? fail() : write(options)) });
    });
    await expect(store.scrub()).rejects.toThrow(StoreUnavailable);
    failing.mockRestore();

    await store.write([row("b", "after")]);
    const opened = vi.spyOn(ClassicLevel.prototype, "open");
    await vi.waitFor(() => store.checkpoint(), { timeout: 20_000 });
    expect(opened).toHaveBeenCalledOnce();
    expect(await store.get([row("a"), row("b")])).toEqual(["before", "after"]);
  });

  test("does not pass for done when LevelDB has left its files as they were", async () => {
    const store = await embeddedStore();
    await store.write([row("a", "value")]);
    await store.scrub();
    vi.spyOn(ClassicLevel.prototype, "compactRange").mockResolvedValue();
    await expect(store.scrub()).rejects.toThrow("could not rewrite all of its files");
  });
});

describe.runIf(IS_EMBEDDED)("a rewrite of LevelDB's files", () => {
  async function openDatabase() {
    const db = new ClassicLevel(tempFolder(), { keyEncoding: "buffer" });
    await db.open();
    onTestFinished(() => db.close());
    const flush = () => db.compactRange(Buffer.from([0]), Buffer.from([0]));
    const database = {
      files: async () => parseTableFiles(db.getProperty("leveldb.sstables")),
      async touch(keys: Buffer[]) {
        for (const key of keys) {
          const value = await db.get(key);
          await (value === undefined ? db.del(key) : db.put(key, value));
        }
      },
      compact: vi.fn(({ first, last }) => db.compactRange(first, last)),
    };
    return { db, flush, database };
  }

  test("reaches a deepest file that holds both a row and its deletion, in every slice", async () => {
    const { db, flush, database } = await openDatabase();
    for (const file of ["a", "b", "c"]) {
      await db.put(`${file} kept \\ ' é`, randomBytes(500).toString("hex"));
      await db.put(`${file} private`, "");
      await db.del(`${file} private`);
      await flush();
    }
    expect((await database.files()).map(({ level, first }) => [level, String(first)])).toEqual(
      ["a", "b", "c"].map((file) => [2, `${file} kept \\ ' é`]),
    );
    await rewriteFiles(database, 1000);
    expect(database.compact).toHaveBeenCalledTimes(3);
    await db.close();
    expect(filesHolding(db.location, "private").filter((name) => name.endsWith(".ldb"))).toEqual([]);
    await db.open();
    expect(await db.keys().all()).toHaveLength(3);
  });

  test("follows a file that LevelDB moves to a new level meanwhile", async () => {
    const file = (number: number, level: number, first: string, last: string) => ({
      ...{ number, level, bytes: 1 },
      ...{ first: Buffer.from(first), last: Buffer.from(last) },
    });
    const states = [
      [file(1, 0, "a", "z"), file(2, 2, "a", "f"), file(3, 2, "g", "z")],
      [file(4, 2, "a", "m"), file(5, 2, "n", "z"), file(2, 3, "a", "f")],
      [file(5, 2, "n", "z"), file(6, 3, "a", "m")],
    ];
    const compacted: string[] = [];
    await rewriteFiles({
      files: async () => states[compacted.length],
      touch: async () => {},
      compact: async ({ first, last }) => void compacted.push(`${first} to ${last}`),
    });
    expect(compacted).toEqual(["a to ~", "a to f"]);
  });
});

describe.runIf(IS_EMBEDDED)("erasures", () => {
  const STORE_MEGABYTES = 30;

  async function startWith(people: number) {
    vi.useFakeTimers({ toFake: ["performance"] });
    const scrub = vi.fn(async () => STORE_MEGABYTES * 2 ** 20);
    const harness = await Harness.start({}, Object.assign(new MemoryStore(), { scrub }));
    await harness.send(Array.from({ length: people }, (_, index) => page({ userId: `user-${index}` })));
    await harness.settle();
    let erased = 0;
    const erase = () => harness.engine.erase(`user_id:user-${erased++}`);
    const pass = async (ms: number) => {
      harness.now += ms;
      vi.advanceTimersByTime(ms);
      for (let step = 0; step < 8; step++) await harness.engine.worker.step();
    };
    return { scrub, erase, pass, backlog: () => harness.engine.worker.backlog() };
  }

  test("that are due together share one scrub, however many they are", async () => {
    const { scrub, erase, pass, backlog } = await startWith(150);
    for (let count = 1; count <= 150; count++) {
      await erase();
      if (count % 30 === 0) await pass(600);
    }
    await pass(2000);
    expect([scrub.mock.calls.length, await backlog()]).toEqual([1, 0]);
  });

  test("in a long run share one scrub, even if the run falters", async () => {
    const { scrub, erase, pass, backlog } = await startWith(20);
    for (let count = 1; count <= 20; count++) {
      await erase();
      await pass(count === 15 ? 3000 : 800);
    }
    expect(scrub).not.toHaveBeenCalled();
    await pass(10_000);
    expect([scrub.mock.calls.length, await backlog()]).toEqual([1, 0]);
  });

  test("in a steady stream let the disk rest, and stay in the backlog until they are scrubbed", async () => {
    const { scrub, erase, pass, backlog } = await startWith(15);
    for (let count = 1; count <= 15; count++) {
      await erase();
      await pass(2000);
    }
    expect([scrub.mock.calls.length, await backlog()]).toEqual([1, 14]);
    await pass(2000);
    expect([scrub.mock.calls.length, await backlog()]).toEqual([2, 0]);
  });

  test("that never pause are scrubbed after a minute", async () => {
    const { scrub, erase, pass } = await startWith(80);
    for (let count = 1; count <= 80; count++) {
      await erase();
      await pass(900);
    }
    expect(scrub).toHaveBeenCalledOnce();
  });

  test("stay in the backlog when their scrub fails, and it is tried again", async () => {
    const { scrub, erase, pass, backlog } = await startWith(1);
    scrub.mockRejectedValueOnce(new StoreUnavailable("The disk is full"));
    await erase();
    await expect(pass(2000)).rejects.toThrow("The disk is full");
    expect(await backlog()).toBeGreaterThan(0);
    await pass(2000);
    expect([scrub.mock.calls.length, await backlog()]).toEqual([2, 0]);
  });
});
