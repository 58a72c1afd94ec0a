// The program of each thread that `PreparerPool` starts.
import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import { compileConfig } from "../../../core/config/config.ts";
import { UserError } from "../../../core/errors.ts";
import { EventPreparer } from "../../../engine/engine.ts";
import { textOf } from "../../../protocols/request.ts";
import { bulkReading } from "../readings.ts";
import { type Packed, pack } from "./packing.ts";
import type { SortingJob } from "./preparer-pool.ts";

const port = parentPort as MessagePort;
const config = compileConfig(workerData);

port.on("message", (job: SortingJob) => port.postMessage(sort(job)));
port.postMessage("ready");

function sort({ bulk, body, receivedAt }: SortingJob): Packed | undefined {
  try {
    const sorter = new EventPreparer(config, receivedAt);
    const arrivals = bulkReading(config, bulk).arrivals(textOf(body), receivedAt);
    for (const [index, arrival] of arrivals.entries()) sorter.add(arrival, index);
    return pack(sorter.prepared);
  } catch (error) {
    if (error instanceof UserError) return undefined;
    throw error;
  }
}
