// The program of each thread that `PreparerPool` starts.
import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import { compileConfig } from "../../../core/config/config.ts";
import { UserError } from "../../../core/errors.ts";
import type { Arrival } from "../../../core/event.ts";
import { EventPreparer } from "../../../engine/engine.ts";
import { textOf } from "../../../protocols/request.ts";
import { bulkReader } from "../body-readers.ts";
import { type Packed, pack } from "./packing.ts";
import type { PreparerJob } from "./preparer-pool.ts";

const port = parentPort as MessagePort;
const config = compileConfig(workerData.plain, workerData.upcoming);

port.on("message", (job: PreparerJob) => port.postMessage(prepare(job)));
port.postMessage("ready");

function prepare({ bulk, body, receivedAt }: PreparerJob): Packed | undefined {
  try {
    const preparer = new EventPreparer(config, receivedAt);
    const arrivals = bulkReader(config, bulk).arrivals(textOf(body), receivedAt);
    // With `for…of` here, V8 throws away its optimized code on every request.
    for (let index = 0; index < arrivals.length; index++) preparer.add(arrivals[index] as Arrival, index);
    return pack(preparer.prepared);
  } catch (error) {
    if (error instanceof UserError) return undefined;
    throw error;
  }
}
