import { setMaxListeners } from "node:events";
import { expect, onTestFinished, test, vi } from "vitest";
import { TABLES } from "../../src/core/store.ts";
import { DistributedCoordinator } from "../../src/engine/coordination/distributed.ts";
import { pause } from "../../src/util/sleep.ts";
import { rowsOf } from "../support/harness.ts";
import { changesOf } from "../support/memberships.ts";
import { IS_FULL } from "../support/scale.ts";
import { SETTLING_MS } from "./network.ts";
import { inVirtualTime, keepVirtualTime, sending, World } from "./world.ts";

keepVirtualTime();

const counting = (window: string) => ({ attributes: { pages: { aggregate: "count", window } } });
const pages = (count: number, who: object = { userId: "A" }) =>
  Array.from({ length: count }, () => ({ type: "page", ...who }));

function inWorld(name: string, play: (world: World) => Promise<void>) {
  test(name, () => {
    const world = new World(7);
    onTestFinished(() => world.end());
    return inVirtualTime(play(world));
  });
}

const shardsHeld = (world: World) =>
  Promise.all(world.servers.map(async ({ engine }) => (await engine.status()).cluster.shardsHeld));

inWorld("workers share the shards, and take over those of a dead one", async (world) => {
  await world.start({}, { works: false });
  await sending(pages(9))(world.servers[0]);
  await pause(10 * SETTLING_MS);
  expect(await world.servers[0].engine.worker.backlog()).toBeGreaterThan(0);

  for (let count = 0; count < 3; count++) await world.start({});
  await pause(4000);
  expect(await shardsHeld(world)).toEqual([0, 1, 1, 1]);
  for (const worker of world.servers.slice(2)) worker.crash();
  for (let person = 0; person < 20; person++)
    await sending(pages(9, { userId: person + 1 }))(world.servers[0]);
  await world.settle();
  expect(await shardsHeld(world)).toEqual([0, 3]);
  expect(await rowsOf(world.rows, "rollups")).toHaveLength(21);
});

inWorld(
  "lease_time says how soon a dead worker's shards are taken over, and all must agree on it",
  async (world) => {
    const lease = (lease_time: string) => ({ store: { lease_time } });
    const [, victim] = [await world.start(lease("1m")), await world.start(lease("1m"))];
    await pause(15_000);
    const before = await shardsHeld(world);
    // Both have been silent for longer than the newcomer's own lease time.
    await expect(world.start(lease("2s"))).rejects.toThrow("they differ in store.lease_time.");
    victim.crash();
    await pause(50_000);
    expect([before.toSorted(), await shardsHeld(world)]).toEqual([[1, 2], [before[0]]]);
    await pause(20_000);
    expect(await shardsHeld(world)).toEqual([3]);
  },
);

const metaRows = async (world: World, partition: string) =>
  (await rowsOf(world.rows, "meta")).filter((row) => row.partition === partition);

const leaderOf = async (world: World) =>
  JSON.parse((await metaRows(world, "roster")).find(({ key }) => key === "leader").value).name;

/** Starts workers, and waits until they have divided the shards. The first of them is the leader. */
async function startWorkers(world: World, count: number, shards: number) {
  for (let started = 0; started < count; started++) await world.start({ store: { shards } });
  await pause(3000);
  return [...world.servers];
}

inWorld("a dead leader is replaced, and its shards are taken over as soon as any worker's", async (world) => {
  const [first] = await startWorkers(world, 4, 12);
  const leader = await leaderOf(world);
  first.crash();
  await pause(4000);
  expect(await leaderOf(world)).not.toBe(leader);
  await pause(4500);
  expect(await shardsHeld(world)).toEqual([3, 3, 3]);
  // This makes the lease time and one heartbeat, with a little for the network. Live workers take one more turn to swap.
  await pause(3300);
  expect(await shardsHeld(world)).toEqual([4, 4, 4]);
  expect(await metaRows(world, "assignments")).toHaveLength(3);
  expect((await world.servers[0].engine.status()).cluster).toMatchObject({ servers: 3, workers: 3 });
});

for (const [who, index] of [
  ["the leader", 0],
  ["another worker", 1],
] as const)
  inWorld(`when ${who} stops, its shards are taken over within a heartbeat`, async (world) => {
    const leaver = (await startWorkers(world, 2, 4))[index];
    await leaver.engine.stop();
    leaver.crash();
    await pause(1100);
    expect(await shardsHeld(world)).toEqual([4]);
  });

inWorld("no shard is held by two workers while others join", async (world) => {
  const coordinators = vi.spyOn(DistributedCoordinator, "join");
  onTestFinished(() => coordinators.mockRestore());
  await startWorkers(world, 1, 12);
  const joining = startWorkers(world, 3, 12);
  let most = 0;
  for (let sample = 0; sample < 40; sample++) {
    // Each status is read at another instant, so the coordinators are asked directly.
    const held = coordinators.mock.settledResults.flatMap(({ value }) => value?.heldShards() ?? []);
    most = Math.max(most, held.length - new Set(held).size);
    await pause(100);
  }
  await joining;
  expect([most, await shardsHeld(world)]).toEqual([0, [3, 3, 3, 3]]);
});

inWorld("a late write of an old assignment, or of a lease, is put right", async (world) => {
  await startWorkers(world, 1, 12);
  const [old] = await metaRows(world, "assignments");
  await startWorkers(world, 2, 12);
  const leases = await metaRows(world, "leases");
  await world.rows.write([{ ...old, table: "meta" }]);
  await pause(2000);
  expect(await shardsHeld(world)).toEqual([4, 4, 4]);
  // A worker holds these leases without knowing it, as after a compare-and-set that failed and yet landed.
  await world.rows.write(leases.map((lease) => ({ ...lease, table: "meta", value: old.key })));
  await pause(2000);
  expect([await shardsHeld(world), await metaRows(world, "leases")]).toEqual([[4, 4, 4], leases]);
});

inWorld("the shards end up evenly divided after slow and lost writes, and crashes", async (world) => {
  await startWorkers(world, 4, 12);
  for (let round = 0; round < 2; round++) {
    world.weather.faultRate = 0.2;
    await pause(8000);
    world.servers[0].crash();
    await world.start({ store: { shards: 12 } });
    await pause(4000);
    world.weather.faultRate = 0;
    await pause(20_000);
    expect(await shardsHeld(world)).toEqual([3, 3, 3, 3]);
  }
  expect(world.bugs).toEqual([]);
});

inWorld(
  "an erasure waits for every server's next heartbeat, even while the leader is dead",
  async (world) => {
    const [leader, eraser, ...others] = await startWorkers(world, 5, 3);
    for (const userId of ["A", "B", "C", "D"]) {
      const history = [{ type: "page", userId, timestamp: Date.now() - 500 }];
      await sending(history)(eraser);
      if (userId === "D") leader.crash();
      await eraser.engine.erase(`user_id:${userId}`);
      for (const server of others) await sending(history)(server);
      expect(await eraser.engine.profiles.read(`user_id:${userId}`)).toBeUndefined();
    }
  },
);

test("what each server reads a second does not grow with the cluster", async () => {
  const readsOfEach = async (servers: number) => {
    const world = new World(7);
    onTestFinished(() => world.end());
    // As in a real cluster, the shards grow with the servers. The jobs are stopped, to count coordination alone.
    for (const { engine } of await startWorkers(world, servers, servers)) await engine.worker.stop();
    expect(await shardsHeld(world)).toEqual(Array(servers).fill(1));
    const before = { ...world.rows.reads };
    await pause(10_000);
    const { rows, characters } = world.rows.reads;
    world.end();
    return {
      rows: (rows - before.rows) / 10 / servers,
      characters: (characters - before.characters) / 10 / servers,
    };
  };
  const small = await inVirtualTime(readsOfEach(4));
  const large = await inVirtualTime(readsOfEach(16));
  expect(large.rows).toBeLessThan(small.rows * 1.1);
  expect(large.characters).toBeLessThan(small.characters * 1.1);
});

inWorld(
  "a server whose clock has drifted refuses and gives up its shards, until it is set right",
  async (world) => {
    const [drifter] = [await world.start({}), await world.start({})];
    drifter.skewMs = 5000;
    await expect(sending(pages(1))(drifter)).rejects.toThrow(
      /clock is (4\.9|5)[\d.]* s ahead of the store's/,
    );
    await expect(drifter.engine.profiles.read("user_id:A")).rejects.toThrow("clock");
    await pause(4000);
    expect(await shardsHeld(world)).toEqual([0, 3]);
    drifter.skewMs = 0;
    expect(await sending(pages(1))(drifter)).toMatchObject({ accepted: 1 });
  },
);

inWorld(
  "other identity types are refused beside a running server, and taken once it is dead",
  async (world) => {
    const other = { identity: { types: [{ name: "user_id", limit: 3 }] } };
    const first = await world.start({});
    await expect(world.start(other)).rejects.toThrow("they differ in identity.types.");
    first.crash();
    await world.start(other);
    await expect(world.start({})).rejects.toThrow("they differ in identity.types.");
  },
);

inWorld(
  "a rolling change keeps both versions' rollups, and drops the old when its last server leaves",
  async (world) => {
    // Traits and consent always have a part each.
    const parts = async () =>
      Object.keys(JSON.parse((await rowsOf(world.rows, "rollups"))[0].value).parts).length - 2;
    const old = await world.start(counting("7d"));
    const oldApi = await world.start(counting("7d"), { works: false });
    await sending(pages(9))(old);
    await world.settle();
    expect(await parts()).toBe(1);

    const upgraded = await world.start(counting("8d"));
    await old.engine.stop();
    old.crash();
    await pause(3000);
    await world.settle();
    expect(await parts()).toBe(2);
    await sending(pages(9))(upgraded);
    await world.settle();
    for (const { engine } of [oldApi, upgraded])
      expect((await engine.profiles.read("user_id:A"))?.attributes).toEqual({ pages: 18 });

    oldApi.crash();
    await pause(15_000);
    await world.settle();
    expect(await parts()).toBe(1);
  },
);

const carts = {
  attributes: { carts: { event: "Cart", aggregate: "count" } },
  audiences: { shopping: "carts > 0" },
  actions: {
    tell: { on: { entered: "shopping" }, webhook: { url: "http://127.0.0.1/", secret: "c2VjcmV0" } },
  },
};

inWorld("an action's debut is kept while any server has the action, and no longer", async (world) => {
  const withGift = { actions: { gift: { on: { event: "Order" } } } };
  const debuts = async () =>
    (await rowsOf(world.rows, "meta")).filter(({ partition }) => partition === "debuts");
  const old = await world.start(withGift);
  await world.start({});
  expect(await debuts()).toHaveLength(1);
  await old.engine.stop();
  await world.start({});
  expect(await debuts()).toEqual([]);
});

inWorld("someone who enters an audience and logs in a moment later is told of once", async (world) => {
  for (let count = 0; count < 3; count++) await world.start(carts);
  await world.settle();
  for (let person = 1; person <= 200; person++) {
    await world.insist(sending([{ type: "track", event: "Cart", anonymousId: `c${person}` }]));
    await pause(world.weather.below(100));
    await world.insist(sending([{ type: "identify", userId: person, anonymousId: `c${person}` }]));
  }
  await world.settle();
  const cookies = [...world.delivered.values()].map(({ data }) => data.profile.identifiers.at(-1).value);
  expect([cookies.length, new Set(cookies).size]).toEqual([200, 200]);
});

inWorld("lists catch up with a row that lands long after its write has failed", async (world) => {
  const server = await world.start(carts);
  await sending(pages(1))(server);
  let late = [];
  world.rows.fate = (rows) => {
    if (late.length > 0 || !rows.some(({ table }) => table === "events")) return "lands";
    late = rows;
    return "lost";
  };
  expect(await world.attempt(sending([{ type: "track", event: "Cart", userId: "A" }]))).toBeUndefined();
  await world.settle();
  await world.rows.write(late);
  await pause(70_000);
  expect(await server.engine.lists.sizes()).toEqual([{ name: "shopping", size: 1 }]);
});

inWorld("a shard that keeps failing holds up no other", async (world) => {
  const server = await world.start(carts);
  await world.settle();
  world.rows.fate = (rows) => (rows.some(({ partition }) => partition === "journal 0") ? "lost" : "lands");
  const sizeAfterMore = async (first: number) => {
    await sending(
      [...Array(30).keys()].map((index) => ({ type: "track", event: "Cart", userId: first + index })),
    )(server);
    await pause(1000);
    return (await server.engine.lists.sizes())[0].size;
  };
  const [some, more] = [await sizeAfterMore(100), await sizeAfterMore(200)];
  expect([some > 0, more > some, more < 60]).toEqual([true, true, true]);
  world.rows.fate = () => "lands";
  await world.settle();
  expect(await server.engine.lists.sizes()).toEqual([{ name: "shopping", size: 60 }]);
});

inWorld(
  "an erasure on one server holds at once on the others, and leaves later events alone",
  async (world) => {
    const servers = [await world.start(carts), await world.start(carts), await world.start(carts)];
    const cart = (sku: string) => ({
      type: "track",
      event: "Cart",
      userId: "A",
      anonymousId: "c",
      properties: { sku },
      timestamp: Date.now() - 500,
    });
    const history = ["secret-1", "secret-2", "secret-3"].map(cart);
    for (const server of servers) await sending(history)(server);
    await world.settle();

    await servers[0].engine.erase("user_id:A");
    for (const server of servers) await sending(history)(server);
    for (const { engine } of servers) expect(await engine.profiles.read("anonymous_id:c")).toBeUndefined();
    await pause(1500);
    await sending([cart("new")])(servers[1]);
    await world.settle();
    expect(await servers[2].engine.profiles.read("anonymous_id:c")).toMatchObject({
      eventCount: 1,
      identifiers: { length: 2 },
    });
    expect((await changesOf(servers[2].engine)).map(({ type }) => type)).toEqual([
      "entered",
      "erased",
      "exited",
      "entered",
    ]);
    for (const table of TABLES)
      expect(JSON.stringify(await rowsOf(world.rows, table)), table).not.toContain("secret-");
  },
);

inWorld("streams hear of another server's changes, and share one poll that ends with them", async (world) => {
  const [worker, api] = [await world.start(carts), await world.start(carts, { works: false })];
  await world.settle();
  const closing = new AbortController();
  setMaxListeners(50, closing.signal);
  const cursor = await api.engine.feed.cursorAt("latest");
  const streams = Array.from({ length: 50 }, () =>
    api.engine.feed.follow(structuredClone(cursor), closing.signal),
  );
  const firsts = Promise.all(streams.map((stream) => stream.next()));
  await sending([{ type: "track", event: "Cart", userId: "A" }])(worker);
  expect((await firsts).map(({ value }) => value.type)).toEqual(streams.map(() => "entered"));

  worker.crash();
  await api.engine.worker.stop();
  const scan = vi.spyOn(world.rows, "scan");
  const pollsInASecond = async () => {
    scan.mockClear();
    await pause(1000);
    return scan.mock.calls.filter(([[{ partition }]]) => partition === "ledgers").length;
  };
  const ends = Promise.allSettled(streams.map((stream) => stream.next()));
  expect(await pollsInASecond()).toBe(10);
  closing.abort();
  await ends;
  await pause(200);
  expect(await pollsInASecond()).toBe(0);
});

inWorld("finished work is dropped", async (world) => {
  await sending(pages(9))(await world.start({}));
  expect(await rowsOf(world.rows, "work")).toHaveLength(1);
  await pause(130_000);
  expect(await rowsOf(world.rows, "work")).toEqual([]);
});

inWorld(
  "the links of an account with endless cookies stop growing, and it still keeps the earliest",
  async (world) => {
    const server = await world.start({}, { works: false });
    const total = 36_000;
    for (let first = 0; first < total; first += 1000) {
      const batch = Array.from({ length: 1000 }, (_, index) => ({
        type: "page",
        userId: "bot",
        anonymousId: `c${first + index}`,
        timestamp: 1.1e12 + first + index,
      }));
      await sending(batch)(server);
    }
    const links = await rowsOf(world.rows, "links");
    expect(links.filter(({ key }) => key === "user_id:bot")).toHaveLength(total);
    expect(links.filter(({ key }) => key.startsWith("anonymous_id@")).length).toBeLessThan(30_000);
    expect(await server.engine.profiles.read(`anonymous_id:c${total - 1}`)).toBeUndefined();

    await sending([{ type: "page", userId: "bot", anonymousId: "oldest", timestamp: 1e12 }])(server);
    expect((await server.engine.profiles.read("anonymous_id:oldest"))?.identifiers).toHaveLength(501);

    // Erasing so many identifiers takes several seconds.
    if (!IS_FULL) return;
    await server.engine.erase("user_id:bot");
    expect(await rowsOf(world.rows, "links")).toEqual([]);
    await sending([{ type: "page", userId: "bot", anonymousId: "fresh" }])(server);
    expect((await server.engine.profiles.read("user_id:bot"))?.identifiers).toHaveLength(2);
  },
);

inWorld(
  "a rollup that took in another copy than seen names is read around, and made again",
  async (world) => {
    const server = await world.start({});
    const event = { type: "page", userId: "A", messageId: "m", timestamp: 1e12 };
    await sending([event, ...pages(8, { userId: "A", timestamp: 1e12 })])(server);
    await world.settle();
    // What an attempt that never saw the first copy leaves, if its write lands last.
    const seen = (await rowsOf(world.rows, "seen")).find(({ value }) => value.endsWith(".0"));
    await world.rows.write([{ ...seen, table: "seen", value: "z.0" }]);
    await sending([event])(server);
    expect((await server.engine.profiles.read("user_id:A"))?.eventCount).toBe(9);
    await world.settle();
    expect(await rowsOf(world.rows, "seen")).toContainEqual(seen);
    expect((await server.engine.profiles.read("user_id:A"))?.eventCount).toBe(9);
  },
);
