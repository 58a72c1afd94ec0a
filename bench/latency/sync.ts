import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { inBatches } from "../requests.ts";
import { fromNewUsers } from "../traffic.ts";
import { type Disturbance, sendAll, until } from "./disturbance.ts";
import { countLost } from "./probes.ts";

const BATCH = 500;

/** A reload adds a sync of an audience that has this many members already. */
export async function firstSync(members: number): Promise<Disturbance> {
  const received = new Set<string>();
  let requests = 0;
  let startedAt = 0;
  let lastAt = 0;
  const endpoint = createServer(async (request, response) => {
    for (const { id } of ((await json(request)) as { records: { id: string }[] }).records) received.add(id);
    requests++;
    lastAt = performance.now();
    response.end();
  });
  await once(endpoint.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(endpoint.address() as AddressInfo).port}/`;
  const record = { id: { value: "sha256(subscriber)" } };
  return {
    settings: {
      attributes: { subscriber: { event: "Subscribed", aggregate: "last", of: "ids.user_id" } },
      audiences: { subscribers: "subscriber != null" },
    },
    prepare: ({ server }) => sendAll(server, inBatches(fromNewUsers("Subscribed", members))),
    async run({ installation, server }, signal) {
      startedAt = performance.now();
      const syncs = {
        list: { audience: "subscribers", record, batch: BATCH, add: { url }, remove: { url } },
      };
      await installation.reload(server, { syncs });
      await until(signal, () => received.size === members);
    },
    async check() {
      assert.equal(await countLost(() => members - received.size), 0, "members whom the sync never sent");
      return { "the first sync, s": (lastAt - startedAt) / 1000, "its requests": requests };
    },
    close: async () => endpoint.close().closeAllConnections(),
  };
}
