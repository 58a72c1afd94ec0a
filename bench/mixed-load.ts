import { getRequest } from "./connection.ts";
import { paced } from "./load.ts";
import { batchRequests, pathOf } from "./requests.ts";
import type { Subject } from "./subject.ts";
import { BATCH_EVENTS, type Population } from "./traffic.ts";

const READS_PER_SECOND = 100;
/** A server that falls behind makes the batches wait. Without a limit, it would refuse them with 429. */
const MAX_BATCH_CONNECTIONS = 64;

/**
 * Events at a fixed rate, with reads of people who already have a profile. The requests are built now. The function
 * that is returned sends them, and resolves to the reads' milliseconds.
 */
export function mixedLoad(
  traffic: Population,
  eventsOf: (count: number) => Iterable<string>,
  eventsPerSecond: number,
  seconds: number,
): (server: Subject) => Promise<number[]> {
  const lookUps = Array.from({ length: seconds * READS_PER_SECOND }, () => traffic.pickVisitor())
    .filter(({ events }) => events > 0)
    .map((visitor) => getRequest(pathOf(visitor)));
  const batches = batchRequests(eventsOf(Math.round(eventsPerSecond * seconds)));
  return async ({ port }) => {
    // Otherwise this process could pause for a garbage collection while it times the requests.
    globalThis.gc?.();
    const [reads] = await Promise.all([
      paced(port, lookUps, lookUps.length / seconds),
      paced(port, batches, eventsPerSecond / BATCH_EVENTS, { maxConnections: MAX_BATCH_CONNECTIONS }),
    ]);
    return reads;
  };
}
