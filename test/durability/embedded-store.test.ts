import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { ClassicLevel } from "classic-level";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { getOne, StoreUnavailable } from "../../src/core/store.ts";
import { EmbeddedStore } from "../../src/stores/embedded/embedded.ts";
import { embeddedStore, Harness, rowsOf } from "../support/harness.ts";
import { MemoryStore } from "../support/memory-store.ts";
import { IS_FULL } from "../support/scale.ts";
import { tempFolder } from "../support/server.ts";
import { IS_EMBEDDED } from "../support/test-store.ts";
import { fixtureFile, Upgraded } from "../upgrade/fixture.ts";
import { COUNTER, SIZES, writeNumbered } from "./numbered-writes.mjs";

const KILLS = IS_FULL ? 60 : 15;

afterEach(() => vi.restoreAllMocks());

const logsIn = (folder: string) => readdirSync(folder).filter((name) => name.startsWith("commits-"));

/** What a kill at this moment would leave of a store that is at rest. */
function copyOf(folder: string) {
  const copy = tempFolder();
  cpSync(folder, copy, { recursive: true });
  return copy;
}

/** The store holds its first writes, each one whole, and nothing else. Returns how many. */
async function wholeWritesIn(store) {
  const count = Number((await getOne(store, COUNTER)) ?? 0);
  const model = new MemoryStore();
  for (let number = 0; number < count; number++) await model.write(writeNumbered(number));
  for (const table of ["events", "links", "timers"] as const) {
    const expected = (await rowsOf(model, table)).sort((a, b) => a.partition.localeCompare(b.partition));
    expect(await rowsOf(store, table)).toEqual(expected);
    const keys = expected.map((row) => ({ table, ...row }));
    expect(await store.get(keys)).toEqual(expected.map(({ value }) => value));
  }
  return count;
}

async function wholeWritesAt(folder: string) {
  const store = await EmbeddedStore.open(folder, SIZES);
  return wholeWritesIn(store).finally(() => store.close());
}

/** Kills the writer once it has made `quota` writes. Resolves to the last write that it acknowledged. */
async function writeUntilKilled(folder: string, first: number, quota: number) {
  const writer = spawn(process.execPath, ["test/durability/store-writer.mjs", folder, String(first)], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  const closed = once(writer, "close");
  onTestFinished(() => void writer.kill("SIGKILL"));
  let last = -1;
  for await (const line of createInterface(writer.stdout)) {
    last = Number(line);
    if (last === first + quota) setTimeout(() => writer.kill("SIGKILL"), quota % 5);
  }
  expect(await closed).toEqual([null, "SIGKILL"]);
  return last;
}

describe.runIf(IS_EMBEDDED)("the embedded store", () => {
  test("loses no write when it is killed, in a checkpoint or while it recovers from the last kill", async () => {
    const folder = tempFolder();
    let stored = 0;
    let killsInCheckpoints = 0;
    for (let kill = 0; kill < KILLS; kill++) {
      const acknowledged = await writeUntilKilled(
        folder,
        stored,
        kill % 3 === 2 ? 0 : 40 + ((kill * 13) % 50),
      );
      if (logsIn(folder).length > 1) killsInCheckpoints++;
      // The check is made on a copy, so that the next writer has to recover the logs itself.
      stored = await wholeWritesAt(copyOf(folder));
      expect(stored).toBeGreaterThan(acknowledged);
    }
    expect(killsInCheckpoints).toBeGreaterThan(0);
  });

  /** A folder whose commit log has three records, and where each of them ends. */
  async function withThreeRecords() {
    const folder = tempFolder();
    const store = await embeddedStore(folder);
    const ends = [];
    for (const number of [0, 1, 2]) {
      await store.write(writeNumbered(number));
      ends.push(readFileSync(join(folder, logsIn(folder)[0])).length);
    }
    const damaged = (damage: (log: Buffer) => Buffer) => {
      const copy = copyOf(folder);
      const path = join(copy, logsIn(copy)[0]);
      writeFileSync(path, damage(readFileSync(path)));
      return copy;
    };
    return { ends, damaged };
  }

  test("drops a last record that a power cut has torn, and keeps what is written after it", async () => {
    const { ends, damaged } = await withThreeRecords();
    const tears = [
      ...[1, 7, 8, 20, ends[2] - ends[1] - 1].map((kept) => (log) => log.subarray(0, ends[1] + kept)),
      (log) => log.fill(0, ends[1]),
      (log) => log.fill(0, ends[1] + 20, ends[1] + 30),
    ];
    for (const tear of tears) {
      const folder = damaged(tear);
      const acknowledged = await writeUntilKilled(folder, await wholeWritesAt(copyOf(folder)), 0);
      expect(await wholeWritesAt(damaged(tear))).toBe(2);
      expect(await wholeWritesAt(folder)).toBeGreaterThan(acknowledged);
    }
  });

  test("refuses a log that is damaged before its end, rather than drop acknowledged writes", async () => {
    const { ends, damaged } = await withThreeRecords();
    const folder = damaged((log) => log.fill(0, ends[0] + 20, ends[0] + 30));
    await expect(EmbeddedStore.open(folder)).rejects.toThrow(
      `commits-000001.log is damaged at byte ${ends[0]}`,
    );
  });

  test("shows no write before it is synced", async () => {
    const store = await embeddedStore();
    for (let number = 0; number < 20; number++) {
      let isResolved = false;
      const written = store.write(writeNumbered(number)).then(() => {
        isResolved = true;
      });
      while (!isResolved) {
        expect(Number((await getOne(store, COUNTER)) ?? 0)).toBe(number);
        await new Promise(setImmediate);
      }
      await written;
    }
  });

  test("refuses writes once its checkpoints have fallen behind, goes on reading, and recovers", async () => {
    const folder = tempFolder();
    const store = await EmbeddedStore.open(folder, SIZES);
    onTestFinished(() => store.close());
    const failing = vi.spyOn(ClassicLevel.prototype, "batch").mockImplementation(() => {
      throw new Error("No space left on device");
    });
    let count = 0;
    const fill = async () => {
      for (; count < 1000; count++) await store.write(writeNumbered(count));
    };
    await expect(fill()).rejects.toThrow(StoreUnavailable);
    expect(logsIn(folder)).toHaveLength(2);
    expect(await wholeWritesIn(store)).toBe(count);

    failing.mockRestore();
    await vi.waitFor(() => store.write(writeNumbered(count)), { timeout: 20_000 });
    await store.checkpoint();
    expect(logsIn(folder)).toEqual([]);
    expect(await wholeWritesIn(store)).toBe(count + 1);
  });

  test.each(["new", "released"])("has its format where 468c33c looks for it, in a %s store", async (kind) => {
    const folder = kind === "new" ? tempFolder() : copyOf(fixtureFile("store"));
    const store = await embeddedStore(folder);
    await (kind === "new" ? Harness.start({}, store) : Upgraded.open(store));
    await store.write(writeNumbered(0));
    const db = new ClassicLevel(copyOf(folder));
    onTestFinished(() => db.close());
    expect(JSON.parse(await db.get("minstallation\0record")).format).toBeGreaterThan(3);
  });
});
