// The endpoint for a burst's webhooks. It has a thread of its own, so that it does not delay the timing of the probes.
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { parentPort, workerData } from "node:worker_threads";

export interface EndpointData {
  status: number;
  /** Its one element is shared with the main thread, and counts the different webhooks that have come. */
  received: Int32Array;
}

const { status, received } = workerData as EndpointData;
const ids = new Set<unknown>();
const server = createServer((request, response) => {
  Atomics.store(received, 0, ids.add(request.headers["webhook-id"]).size);
  request.resume().on("end", () => response.writeHead(status).end());
});
server.listen(0, "127.0.0.1", () => parentPort?.postMessage((server.address() as AddressInfo).port));
