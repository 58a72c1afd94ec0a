import { expect, onTestFinished, test, vi } from "vitest";
import { Backstitch } from "../../src/client/client.ts";
import { EVENTUALLY } from "../support/receiver.ts";
import { SECRET_KEY, startServer } from "../support/server.ts";

const config = {
  write_keys: { web: "web-key" },
  attributes: { orders: { event: "Paid", aggregate: "count" } },
  audiences: { buyer: "orders > 0" },
  actions: { thank: { on: { event: "Paid" }, cap: { count: 1 }, public: true, payload: { percent: 10 } } },
};
const THANKS = [{ name: "thank", payload: { percent: 10 } }];

test("the client reads and decides, and a lost answer costs nothing", async () => {
  const { url } = await startServer({ config });
  let answersToLose = 1;
  const lossy: typeof fetch = async (...request) => {
    const response = await fetch(...request);
    if (answersToLose-- > 0) throw new TypeError("fetch failed");
    return response;
  };
  const client = new Backstitch({ url: `${url}/`, secretKey: SECRET_KEY, fetch: lossy });
  const decision = await client.decide({ event: "Paid", userId: "a/b?" });
  expect(decision).toMatchObject({ profile: { attributes: { orders: 1 } }, actions: THANKS });
  expect(await client.profile("user_id:a/b?")).toEqual(decision.profile);
  expect(await client.profile("user_id:a/b?", { at: new Date("2020-01-01") })).toBeNull();
  await expect(client.decide({ event: "Paid" })).rejects.toMatchObject({
    name: "BackstitchError",
    status: 400,
  });
  await expect(client.changes({ cursor: "zzzz.0" }).next()).rejects.toMatchObject({ status: 410 });

  const browser = new Backstitch({ url, writeKey: "web-key" });
  expect(await browser.decide({ event: "Paid", anonymousId: "phone" })).toEqual({ actions: THANKS });
  await expect(browser.profile("anonymous_id:phone")).rejects.toThrow("needs the secret key");
});

test("the client follows the feed across a restart, with no gap and no repeat", async () => {
  let server = await startServer({ config });
  const { url } = server;
  // The restarted server has another port.
  const toServer: typeof fetch = (address, init) => fetch(String(address).replace(url, server.url), init);
  const client = new Backstitch({ url, secretKey: SECRET_KEY, fetch: toServer });
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  const changes = [];
  const following = (async () => {
    for await (const change of client.changes({ signal: stop.signal })) changes.push(change);
  })();
  const buy = async (userId: string) => (await client.decide({ event: "Paid", userId })).profile.id;
  const seen = () => changes.map(({ profile }) => profile);

  const ann = await buy("ann");
  await expect.poll(seen, EVENTUALLY).toEqual([ann]);
  await server.stop();
  server = await startServer({ cwd: server.cwd });
  const bob = await buy("bob");
  await expect.poll(seen, EVENTUALLY).toEqual([ann, bob]);
  stop.abort();
  await following;

  const resumed = client.changes({ cursor: changes[0].cursor });
  expect((await resumed.next()).value).toEqual(changes[1]);
  await resumed.return(undefined);
});

test("an address that is no URL is refused, and not tried for ever", () => {
  for (const url of ["localhost:8080", "127.0.0.1:8080", undefined])
    expect(() => new Backstitch({ url, secretKey: SECRET_KEY }), url).toThrow("http://");
  for (const url of ["http://127.0.0.1:99999", "/no-page-here"])
    expect(() => new Backstitch({ url, secretKey: SECRET_KEY }), url).toThrow("URL");
  expect(() => new Backstitch({ url: "http://127.0.0.1", secretKey: "two\nlines" })).toThrow("secretKey");
});

test("a signal ends the wait between retries", async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const down: typeof fetch = async (_, init) => {
    init?.signal?.throwIfAborted();
    throw new TypeError("fetch failed");
  };
  const stop = new AbortController();
  const client = new Backstitch({ url: "http://127.0.0.1", secretKey: SECRET_KEY, fetch: down });
  const decision = client.decide({ event: "Paid", userId: "ann" }, { signal: stop.signal });
  await vi.advanceTimersByTimeAsync(700);
  stop.abort();
  await expect(decision).rejects.toMatchObject({ name: "AbortError" });
});
