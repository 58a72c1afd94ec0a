import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { batchRequests } from "../requests.ts";
import { fromNewUsers } from "../traffic.ts";
import type { EndpointData } from "./burst-endpoint.ts";
import { type Disturbance, sendAll, until } from "./disturbance.ts";
import { countLost, webhookTo } from "./probes.ts";

/** Events that fire another action, sent as fast as the server takes them. Its endpoint answers with `status`. */
export async function burst(events: number, status: number): Promise<Disturbance> {
  const workerData: EndpointData = { status, received: new Int32Array(new SharedArrayBuffer(4)) };
  const endpoint = new Worker(new URL("./burst-endpoint.js", import.meta.url), { workerData });
  const [port] = await once(endpoint, "message");
  const requests = batchRequests(fromNewUsers("Newsletter Opened", events));
  const missing = (): number => events - Atomics.load(workerData.received, 0);
  const isHealthy = status === 200;
  return {
    settings: { actions: { burst: { on: { event: "Newsletter Opened" }, webhook: webhookTo(port) } } },
    async run({ server }, signal) {
      await sendAll(server, requests);
      // The retries to a failing endpoint go on for days, so that burst lasts as long as the load.
      await until(signal, () => isHealthy && missing() === 0);
    },
    async check() {
      const name = isHealthy ? "lost webhooks of the burst" : "webhooks of the burst that were tried";
      return { [name]: isHealthy ? await countLost(missing) : events - missing() };
    },
    close: () => endpoint.terminate(),
  };
}
