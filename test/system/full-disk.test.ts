import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { StoreUnavailable } from "../../src/core/store.ts";
import { EmbeddedStore } from "../../src/stores/embedded/embedded.ts";
import { rowsOf } from "../support/harness.ts";
import { EVENTUALLY } from "../support/receiver.ts";
import { startServer, tempFolder } from "../support/server.ts";

type Server = Awaited<ReturnType<typeof startServer>>;

const DISK_BYTES = 32 * 2 ** 20;
const config = { attributes: { spend: { event: "Paid", aggregate: "sum", of: "properties.total" } } };

/** A tmpfs in a mount namespace of its own: it needs no root, and goes with the process that holds it. */
async function smallDisk() {
  const folder = tempFolder();
  const script = `mount -t tmpfs -o size=${DISK_BYTES} tmpfs "$0" && echo mounted && exec cat`;
  const holder = spawn("unshare", ["-rm", "sh", "-c", script, folder], {
    stdio: ["pipe", "pipe", "inherit"],
  });
  const closed = once(holder, "close");
  onTestFinished(async () => {
    holder.kill();
    await closed;
  });
  const [said] = await Promise.race([once(holder.stdout, "data"), closed]);
  expect(String(said), "mounting a tmpfs with unshare -rm").toBe("mounted\n");

  const root = `/proc/${holder.pid}/root${folder}`;
  const ballast = join(root, "ballast");
  return {
    root,
    serve: () => startServer({ config, command: ["serve", "--data", join(root, "data")] }),
    fill: () => expect(() => writeFileSync(ballast, Buffer.alloc(DISK_BYTES + 1))).toThrow(/ENOSPC/),
    free: () => rmSync(ballast),
  };
}

/** Larger than a page of memory, so on a full disk it leaves half a record at the end of the log. */
const payment = (number: number) => ({
  type: "track",
  event: "Paid",
  messageId: `payment-${number}`,
  userId: "ann",
  anonymousId: `device-${number}`,
  properties: { total: number, note: "x".repeat(10_000) },
});

const range = (from: number, to: number) => Array.from({ length: to - from + 1 }, (_, index) => from + index);

/** Ann has exactly the payments from 1 to `last`. */
async function expectPayments(server: Server, last: number) {
  const numbers = range(1, last);
  expect(await server.profile("user_id:ann")).toMatchObject({
    eventCount: last,
    attributes: { spend: (last * (last + 1)) / 2 },
    identifiers: ["ann", ...numbers.map((number) => `device-${number}`).sort()].map((value) => ({ value })),
  });
  const events = await server.events("user_id:ann");
  expect(events.map(({ id }) => id).sort()).toEqual(numbers.map((number) => `payment-${number}`).sort());
}

async function expectUnavailable(answer: Promise<Response>) {
  const response = await answer;
  expect(response.status).toBe(503);
  expect(response.headers.get("retry-after")).toMatch(/^[1-9]\d*$/);
  expect(await response.json()).toMatchObject({ status: 503, title: "Service Unavailable" });
}

test("a full disk gives 503, reads go on, and writes resume once there is room", async () => {
  const disk = await smallDisk();
  const server = await disk.serve();
  await server.send(...range(1, 100).map(payment));

  // Twice, since a store that has recovered must be able to do so again.
  for (const stored of [100, 200]) {
    disk.fill();
    const refused = payment(stored + 1);
    const pageView = { e: "pv", p: "web", tv: "js-4", uid: "bob" };
    await expectUnavailable(server.post("/v1/track", refused));
    await expectUnavailable(server.post("/v1/batch", { batch: [refused] }));
    await expectUnavailable(server.post("/com.snowplowanalytics.snowplow/tp2", { data: [pageView] }));
    await expectUnavailable(fetch(`${server.url}/i?${new URLSearchParams(pageView)}`));
    await expectPayments(server, stored);

    // By the time a client retries, the server has tried to recover, and must not be the worse for it.
    await new Promise((resolve) => setTimeout(resolve, 1000));
    await expectUnavailable(server.post("/v1/track", refused));
    await expectPayments(server, stored);

    disk.free();
    await expect
      .poll(async () => (await server.post("/v1/track", refused)).status, { timeout: 20_000 })
      .toBe(200);
    await server.send(...range(stored + 2, stored + 100).map(payment));
    await expectPayments(server, stored + 100);
  }
  await server.settled();
  expect(server.output.stderr).toMatch(/no space left on device|the disk is full/i);

  await server.stop("SIGKILL");
  await expectPayments(await disk.serve(), 300);
});

test("a log on a disk that was full goes on once there is room", async () => {
  const disk = await smallDisk();
  const log = join(disk.root, "log");
  const server = await startServer({ config, wrapper: ["sh", "-c", 'exec "$@" 2>>"$0"', log] });
  const reloadWith = async (attribute: string) => {
    const attributes = { [attribute]: { event: "Paid", aggregate: "count" } };
    writeFileSync(join(server.cwd, "backstitch.yaml"), JSON.stringify({ attributes }));
    server.child.kill("SIGHUP");
    await expect
      .poll(async () => (await server.profile("user_id:ann")).attributes, EVENTUALLY)
      .toEqual({ [attribute]: 1 });
  };
  await server.send(payment(1));
  truncateSync(log);
  disk.fill();
  await reloadWith("first");
  await reloadWith("second");
  expect(readFileSync(log, "utf8")).toBe("");
  disk.free();
  await reloadWith("third");
  await expect.poll(() => readFileSync(log, "utf8"), EVENTUALLY).toMatch(/reload/i);
});

test("reads keep working while the store recovers", async () => {
  const disk = await smallDisk();
  const server = await disk.serve();
  await server.send(...range(1, 100).map(payment));
  disk.fill();
  await expectUnavailable(server.post("/v1/track", payment(101)));
  disk.free();

  const statuses = new Set<number>();
  let isRecovering = true;
  const reader = async () => {
    for (let reads = 0; isRecovering && reads < 100_000; reads++) {
      const response = await server.api("/profiles/user_id:ann/events?limit=20");
      statuses.add(response.status);
      await response.arrayBuffer();
    }
  };
  const readers = Promise.all(Array.from({ length: 16 }, reader));
  await expect
    .poll(async () => (await server.post("/v1/track", payment(101))).status, { timeout: 20_000 })
    .toBe(200);
  isRecovering = false;
  await readers;
  expect([...statuses]).toEqual([200]);
});

test("a server killed while the disk is full has lost nothing once there is room", async () => {
  const disk = await smallDisk();
  const first = await disk.serve();
  await first.send(...range(1, 100).map(payment));
  disk.fill();
  await expectUnavailable(first.post("/v1/track", payment(101)));
  await first.stop("SIGKILL");

  disk.free();
  const second = await disk.serve();
  await second.send(payment(101));
  await expectPayments(second, 101);
});

test("a checkpoint that meets a full disk loses nothing, and is made once there is room", async () => {
  const disk = await smallDisk();
  const folder = join(disk.root, "store");
  const rows = range(100, 199).map((number) => ({
    partition: `anchor-${number}`,
    key: "1",
    value: JSON.stringify(payment(number)),
  }));
  const store = await EmbeddedStore.open(folder);
  await store.write(rows.map((row) => ({ table: "events", ...row })));
  disk.fill();
  await expect(store.checkpoint()).rejects.toThrow(StoreUnavailable);
  expect(await rowsOf(store, "events")).toEqual(rows);

  disk.free();
  await vi.waitFor(() => store.checkpoint(), { timeout: 20_000 });
  await store.close();
  const reopened = await EmbeddedStore.open(folder);
  expect(await rowsOf(reopened, "events").finally(() => reopened.close())).toEqual(rows);
});
