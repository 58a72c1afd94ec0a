import { cpSync } from "node:fs";
import { ClassicLevel } from "classic-level";
import fc from "fast-check";
import { expect, test } from "vitest";
import { EmbeddedStore } from "../../src/stores/embedded/embedded.ts";
import { rowAt, tableBounds } from "../../src/stores/flat-keys.ts";
import { rowsOf } from "../support/harness.ts";
import { MemoryStore } from "../support/memory-store.ts";
import { seeded } from "../support/seeded.ts";
import { tempFolder } from "../support/server.ts";
import { IS_EMBEDDED } from "../support/test-store.ts";
import { fixtureFile } from "../upgrade/fixture.ts";

/** Two tables that are kept in pages, and two that are not. */
const TABLES = ["events", "links", "timers", "meta"] as const;
const PARTITIONS = ["p", "p1", "q"];

const table = fc.constantFrom(...TABLES);
const partition = fc.constantFrom(...PARTITIONS);
const key = fc.oneof(
  { weight: 20, arbitrary: fc.nat(40).map(String) },
  { weight: 1, arbitrary: fc.constantFrom("", "1\uffff", "1😀", "1\0", "1\x01", "3:4:") },
);
const value = fc.constantFrom("", "a", "1:2:", "\x01é😀", "long".repeat(30), undefined);
const bound = fc.option(key, { nil: undefined, freq: 2 });
const range = { table, partition, after: bound, before: bound };
const changes = fc.array(fc.record({ key, value }), { maxLength: 30, size: "max" });

const operation = fc.oneof(
  {
    weight: 8,
    arbitrary: fc.record({ write: fc.array(fc.record({ table, partition, changes }), { maxLength: 4 }) }),
  },
  { weight: 2, arbitrary: fc.record({ deleteRange: fc.record(range) }) },
  { weight: 2, arbitrary: fc.record({ swap: fc.record({ table, partition, key }), expected: value, value }) },
  {
    weight: 4,
    arbitrary: fc.record({ scan: fc.array(fc.record({ ...range, limit: fc.integer({ min: 1, max: 30 }) })) }),
  },
  {
    weight: 2,
    arbitrary: fc.record({ get: fc.array(fc.record({ table, partition, key }), { size: "medium" }) }),
  },
  { weight: 1, arbitrary: fc.record({ walk: table }) },
  {
    weight: 3,
    arbitrary: fc.record({ event: fc.constantFrom("checkpoint", "checkpoint begins", "reopen") }),
  },
);

const sizes = fc.record({
  logBytes: fc.constantFrom(300, 3000, 1e6),
  batchPartitions: fc.constantFrom(1, 100),
  batchRows: fc.constantFrom(20, 1000),
  headCharacters: fc.constantFrom(0, 50, 4096),
  pageCharacters: fc.constantFrom(1, 40, 300),
  listedPages: fc.constantFrom(1, 3, 64),
});

/** Partitions may come in any order, but the rows of each must be together. */
async function walked(store, table) {
  const runs = [];
  for (const row of await rowsOf(store, table)) {
    if (runs.at(-1)?.[0].partition !== row.partition) runs.push([]);
    runs.at(-1).push(row);
  }
  return runs.sort(([a], [b]) => (a.partition < b.partition ? -1 : 1));
}

function perform(store, step) {
  if (step.write)
    return store.write(
      step.write.flatMap(({ changes, ...at }) => changes.map((each) => ({ ...at, ...each }))),
    );
  if (step.deleteRange) return store.deleteRange(step.deleteRange);
  if (step.swap) return store.compareAndSet(step.swap, step.expected, step.value);
  if (step.scan) return store.scan(step.scan);
  return step.get ? store.get(step.get) : walked(store, step.walk);
}

/** `fill` puts the same rows in the empty folder and the empty model. */
function agreesWithModel(
  runs: number,
  fill = async (_folder: string, _model: MemoryStore) => [] as string[],
) {
  const steps = fc.array(operation, { minLength: 20, maxLength: 80, size: "max" });
  const property = fc.asyncProperty(steps, sizes, sizes, async (drawn, firstSizes, laterSizes) => {
    const [folder, model] = [tempFolder(), new MemoryStore()];
    const names = await fill(folder, model);
    const renamed = (field, text) => (field === "partition" && names[PARTITIONS.indexOf(text)]) || text;
    let store = await EmbeddedStore.open(folder, firstSizes);
    const checkpoints = [];
    try {
      for (const step of JSON.parse(JSON.stringify(drawn), renamed)) {
        if (step.event === "checkpoint") await store.checkpoint();
        else if (step.event === "checkpoint begins") checkpoints.push(store.checkpoint());
        else if (step.event === "reopen") {
          await Promise.all(checkpoints);
          await store.close();
          store = await EmbeddedStore.open(folder, laterSizes);
        } else expect(await perform(store, step)).toEqual(await perform(model, step));
      }
      await Promise.all(checkpoints);
      for (const table of TABLES) expect(await walked(store, table)).toEqual(await walked(model, table));
    } finally {
      await store.close();
    }
  });
  return fc.assert(property, { ...seeded(runs), endOnFailure: true });
}

test.runIf(IS_EMBEDDED)("the embedded store answers as the plainest store does, whatever is done to it", () =>
  agreesWithModel(40),
);

test.runIf(IS_EMBEDDED)("so does one that begins as the store that 468c33c wrote", () =>
  agreesWithModel(15, async (folder, model) => {
    cpSync(fixtureFile("store"), folder, { recursive: true });
    // That release gave each row a LevelDB row of its own, so the model is filled without the code under test.
    const db = new ClassicLevel(folder);
    const rowCounts = new Map<string, number>();
    for (const table of TABLES) {
      const rows = (await db.iterator(tableBounds(table)).all()).map(([flat, value]) => rowAt(flat, value));
      await model.write(rows.map((row) => ({ table, ...row })));
      if (table === "events")
        for (const { partition } of rows) rowCounts.set(partition, (rowCounts.get(partition) ?? 0) + 1);
    }
    await db.close();
    const [longest, ...others] = [...rowCounts].sort((a, b) => b[1] - a[1]).map(([name]) => name);
    return [longest, others[0], others.at(-1)];
  }),
);
