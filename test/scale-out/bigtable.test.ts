import { once } from "node:events";
import { connect, createServer } from "node:net";
import { BigtableClient } from "@google-cloud/bigtable/build/src/v2/index.js";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { StoreUnavailable } from "../../src/core/store.ts";
import { cellsIn, VALUE } from "../../src/stores/bigtable/chunks.ts";
import { tableAdmin, tableName } from "../../src/stores/bigtable/clients.ts";
import { clusterOf } from "../../src/stores/bigtable/set-up.ts";
import { rowsOf } from "../support/harness.ts";
import { startServer } from "../support/server.ts";
import { newSharedStore, openSharedStore } from "../support/test-store.ts";

afterEach(() => vi.restoreAllMocks());

const range = { table: "links", partition: "p" } as const;
const rows = (count: number, value = "v") =>
  Array.from({ length: count }, (_, index) => ({ ...range, key: `k${index}`, value }));

/** A way to the emulator that closes every connection once `bytesLeft` have come back. */
async function startProxy() {
  const proxy = { address: "", bytesLeft: Number.POSITIVE_INFINITY };
  const server = createServer((near) => {
    const far = connect(8086, "127.0.0.1");
    near.pipe(far);
    far.on("data", (bytes) => {
      proxy.bytesLeft -= bytes.length;
      if (proxy.bytesLeft > 0) near.write(bytes);
      else near.destroy();
    });
    for (const socket of [near, far])
      socket.on("error", () => {}).on("close", () => [near.destroy(), far.destroy()]);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  proxy.address = `127.0.0.1:${server.address().port}`;
  return proxy;
}

test("a family that would expire the data is refused", async () => {
  const settings = newSharedStore("bigtable");
  await openSharedStore(settings);
  const admin = tableAdmin(settings);
  const gcRule = { union: { rules: [{ maxNumVersions: 1 }, { maxAge: { seconds: 86_400 } }] } };
  await admin.modifyColumnFamilies({
    name: tableName(settings),
    modifications: [{ id: "lasting", update: { gcRule } }],
  });
  await admin.close();
  await expect(openSharedStore(settings)).rejects.toThrow("must have no maximum age");
});

test("only an app profile with one cluster and transactions is taken", () => {
  expect(clusterOf({ singleClusterRouting: { clusterId: "c1", allowTransactionalWrites: true } })).toBe("c1");
  for (const profile of [{ multiClusterRoutingUseAny: {} }, { singleClusterRouting: { clusterId: "c1" } }])
    expect(() => clusterOf(profile)).toThrow("single-cluster routing");
});

test("a row is put together from split cells, and starts again when it is reset", () => {
  const [rowKey, qualifier, bytes] = [Buffer.from("k"), { value: VALUE }, Buffer.from("é")];
  const chunks = [
    { rowKey, qualifier, value: Buffer.from("stale") },
    { resetRow: true },
    { rowKey, qualifier: { value: Buffer.from("d") }, value: Buffer.from("digest") },
    { qualifier, value: bytes.subarray(0, 1), valueSize: 2 },
    { value: bytes.subarray(1), commitRow: true },
  ];
  expect(cellsIn(chunks)).toEqual([{ rowKey: "k", value: bytes, timestampMs: 0 }]);
});

test.each([
  [1, true],
  [Number.POSITIVE_INFINITY, false],
])("when some entries of a write fail %d times, only they are sent again", async (failures, succeeds) => {
  const store = await openSharedStore(newSharedStore("bigtable"));
  const { mutateRows } = BigtableClient.prototype;
  const sent = [];
  // The emulator never fails an entry, so the last of each request is held back from it.
  vi.spyOn(BigtableClient.prototype, "mutateRows").mockImplementation(async function* (request, options) {
    const passed =
      sent.push(request.entries.length) > failures ? request.entries : request.entries.slice(0, -1);
    if (passed.length > 0) yield* mutateRows.call(this, { ...request, entries: passed }, options);
    if (passed !== request.entries)
      yield { entries: [{ index: passed.length, status: { code: 14, message: "moved" } }] };
  });
  const failure = await store.write(rows(5)).catch(({ message }) => message);
  expect([failure, sent, (await rowsOf(store, "links")).length]).toEqual(
    succeeds ? [undefined, [5, 1], 5] : ["Bigtable failed: moved", [5, 1, 1], 4],
  );
});

test("a scan removes the markers of rows that were deleted long ago", async () => {
  const store = await openSharedStore(newSharedStore("bigtable"));
  const then = vi.spyOn(performance, "now").mockReturnValue(performance.now() - 86_400_000);
  await store.write(rows(600).map((row) => ({ ...row, value: undefined, version: 2 })));
  then.mockRestore();
  await store.write([{ ...range, key: "last", value: "v", version: 1 }]);
  const rowsRead = [];
  for (const _ of ["first", "second"]) {
    expect(await store.scan([{ ...range, limit: 1 }])).toEqual([[{ key: "last", value: "v" }]]);
    rowsRead.push(store.sharing?.usage.rowsRead);
  }
  expect(rowsRead).toEqual([601, 602]);
});

test("a read that is cut off part-way fails, and never passes for a short one", async () => {
  const proxy = await startProxy();
  const store = await openSharedStore(newSharedStore("bigtable", { emulator: proxy.address }));
  await store.write(rows(50, "x".repeat(100_000)));
  proxy.bytesLeft = 1_000_000;
  await expect(store.scan([{ ...range, limit: 50 }])).rejects.toThrow(StoreUnavailable);
});

test("with the store away the collector answers 503, and it recovers by itself", async () => {
  const proxy = await startProxy();
  const server = await startServer({
    config: { store: newSharedStore("bigtable", { emulator: proxy.address }) },
  });
  const send = async () => (await server.post("/v1/page", { userId: "A", messageId: "m" })).status;
  proxy.bytesLeft = 0;
  expect(await send()).toBe(503);
  proxy.bytesLeft = Number.POSITIVE_INFINITY;
  await expect.poll(send, { timeout: 30_000, interval: 250 }).toBe(200);
  expect((await server.profile("user_id:A")).eventCount).toBe(1);
});
