import { expect, test } from "vitest";
import { startNode } from "../support/cassandra-nodes.ts";
import { call } from "../support/http.ts";
import { startServer, tempFolder } from "../support/server.ts";

const ADDRESSES = ["127.0.0.11", "127.0.0.12", "127.0.0.13"];
const BATCH_EVENTS = 10;
const PATIENT = { timeout: 120_000, interval: 250 };

test("three Cassandra nodes lose nothing when one is killed, and service returns by itself after an outage", async () => {
  const folders = ADDRESSES.map(() => tempFolder());
  const start = (index: number) =>
    startNode(folders[index], {
      address: ADDRESSES[index],
      seed: ADDRESSES[0],
      flags: ["-Dcassandra.ring_delay_ms=1000"],
    });
  const nodes = [await start(0), await start(1), await start(2)];
  const config = {
    store: { type: "cassandra", contact_points: ADDRESSES, datacenter: "datacenter1", replication: 3 },
    attributes: { spend: { aggregate: "sum", of: "properties.total", window: "7d" } },
  };
  const servers = [];
  // The last node takes a moment to be known to the others.
  await expect.poll(async () => servers.push(await startServer({ config })), PATIENT).toBe(1);
  servers.push(await startServer({ config }));

  /** Retries as an SDK does. Only a 503 may be the answer until it works. */
  const insist = async (server: number, path: string, body?: object) => {
    for (;;) {
      const answer = await call(servers[server % 2].url + path, body);
      if (answer.status === 200) return answer.body;
      expect([answer.status, answer.headers["retry-after"]]).toEqual([503, "1"]);
      await new Promise((resolve) => setTimeout(resolve, 200));
    }
  };
  const batchesOf = new Map(["a", "b", "c", "d", "e", "f"].map((userId) => [userId, 0]));
  const check = async (userId: string, server: number) => {
    const events = Number(batchesOf.get(userId)) * BATCH_EVENTS;
    const profile = await insist(server, `/api/profiles/user_id:${userId}`);
    expect([profile.eventCount, profile.attributes.spend]).toEqual([events, events * 2]);
  };
  let isLoading = true;
  const load = Promise.all(
    [...batchesOf.keys()].map(async (userId) => {
      for (let number = 1; isLoading; number++) {
        const batch = Array.from({ length: BATCH_EVENTS }, (_, index) => ({
          ...{ type: "page", userId, messageId: `m${number}-${index}`, properties: { total: 2 } },
        }));
        await insist(number, "/v1/batch", { batch });
        batchesOf.set(userId, number);
        await check(userId, number + 1);
      }
    }),
  );
  const untilMore = (batches: number) => {
    const target = Math.min(...batchesOf.values()) + batches;
    return Promise.race([
      load,
      expect.poll(() => Math.min(...batchesOf.values()), PATIENT).toBeGreaterThan(target),
    ]);
  };
  const rollupSteps = async () => (await insist(0, "/api/status")).rollupSteps;

  await untilMore(20);
  await nodes[1].kill();
  const stepsBefore = await rollupSteps();
  await untilMore(20);
  await expect.poll(rollupSteps, PATIENT).toBeGreaterThan(stepsBefore);

  await Promise.all([nodes[0].kill(), nodes[2].kill()]);
  const page = { userId: "outage" };
  expect((await call(`${servers[0].url}/v1/page`, page)).status).toBe(503);
  await expect.poll(async () => (await call(`${servers[0].url}/health`)).status, PATIENT).toBe(503);

  // One of these missed half of the writes.
  await Promise.all([start(0), start(1)]);
  await untilMore(5);
  isLoading = false;
  await load;
  await servers[0].settled();
  for (const userId of batchesOf.keys()) await check(userId, 0);
});
