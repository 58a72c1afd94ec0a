import { setTimeout } from "node:timers/promises";
import { Connection } from "./connection.ts";

/** Sends every request as fast as the server answers. Resolves to each one's milliseconds. */
export async function flatOut(
  port: number,
  requests: Iterable<Buffer>,
  connections: number,
): Promise<number[]> {
  const latencies: number[] = [];
  const unsent = (function* () {
    yield* requests;
  })();
  const sendAll = async (): Promise<void> => {
    const connection = new Connection(port);
    for (const request of unsent) {
      const start = performance.now();
      await connection.send(request);
      latencies.push(performance.now() - start);
    }
    connection.close();
  };
  await Promise.all(Array.from({ length: connections }, sendAll));
  return latencies;
}

interface Pacing {
  onSend?(index: number): void;
  /** With this many requests unanswered, the next waits for a connection. The wait counts as its latency. */
  maxConnections?: number;
}

/** Sends on a schedule, whether or not earlier requests are answered, so a stall counts for all it delays. */
export async function paced(
  port: number,
  requests: Buffer[],
  perSecond: number,
  { onSend, maxConnections = Number.POSITIVE_INFINITY }: Pacing = {},
): Promise<number[]> {
  const idle: Connection[] = [];
  const waiting: ((connection: Connection) => void)[] = [];
  let opened = 0;
  const openOrWait = (): Connection | Promise<Connection> =>
    opened++ < maxConnections ? new Connection(port) : new Promise((resolve) => waiting.push(resolve));
  const send = async (request: Buffer): Promise<number> => {
    const start = performance.now();
    const connection = idle.pop() ?? (await openOrWait());
    await connection.send(request);
    const next = waiting.shift();
    if (next) next(connection);
    else idle.push(connection);
    return performance.now() - start;
  };

  const start = performance.now();
  const answers: Promise<number>[] = [];
  for (const [index, request] of requests.entries()) {
    const earlyMs = start + (index * 1000) / perSecond - performance.now();
    if (earlyMs > 0) await setTimeout(earlyMs);
    onSend?.(index);
    const answer = send(request);
    // A failure is thrown below. Left unhandled until then, it would end this process and leave the servers running.
    answer.catch(() => {});
    answers.push(answer);
  }
  const latencies = await Promise.all(answers);
  for (const connection of idle) connection.close();
  return latencies;
}

export function percentile(values: number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.ceil(values.length * share) - 1] ?? Number.NaN;
}
