import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { newSharedStore, openSharedStore } from "../support/test-store.ts";

const row = { table: "links", partition: "p", key: "k" } as const;

afterEach(() => vi.useRealTimers());

/** A way to the emulator whose open connections can go silent without closing, as behind a NAT that forgets them. */
async function startProxy() {
  const open = new Map<Socket, Socket>();
  const server = createServer((near) => {
    const far = connect(8086, "127.0.0.1");
    open.set(near, far);
    near.pipe(far).pipe(near);
    for (const socket of [near, far])
      socket.on("error", () => {}).on("close", () => [near.destroy(), far.destroy(), open.delete(near)]);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    for (const near of open.keys()) near.destroy();
    server.close();
  });
  return {
    address: `127.0.0.1:${server.address().port}`,
    open,
    /** Resolves when the client next sends something, which is dropped. */
    goSilent() {
      const dropped = [...open].map(([near, far]) => {
        near.unpipe(far).resume();
        far.unpipe(near).resume();
        return new Promise((resolve) => near.once("data", resolve));
      });
      return Promise.any(dropped);
    },
  };
}

test("a connection that goes silent is replaced within 40 seconds", async () => {
  const proxy = await startProxy();
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"], shouldAdvanceTime: true });
  // With so long a timeout, only the keepalive can end the request.
  const store = await openSharedStore(
    newSharedStore("bigtable", { emulator: proxy.address, timeout: "60s" }),
  );
  await store.write([{ ...row, value: "v" }]);

  const dropped = proxy.goSilent();
  const read = store.get([row]);
  await dropped;
  await vi.advanceTimersByTimeAsync(40_000);
  expect(await read).toEqual(["v"]);
});

test("requests at the same time are spread over four connections", async () => {
  const proxy = await startProxy();
  const store = await openSharedStore(newSharedStore("bigtable", { emulator: proxy.address }));
  await Promise.all(Array.from({ length: 20 }, () => store.get([row])));
  // The connection that set the table up may still be closing.
  await expect.poll(() => proxy.open.size, { timeout: 10_000 }).toBe(4);
});
