// Queries over all profiles, and training rows, against the rate at which the same events were ingested.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { runCommand } from "./command.ts";
import { Connection, getRequest, postRequest } from "./connection.ts";
import { megabytes, spread, whole } from "./format.ts";
import { ingest } from "./ingest.ts";
import { Installation, type StoreType } from "./installation.ts";
import { paced } from "./load.ts";
import { buildIn } from "./options.ts";
import { Random } from "./random.ts";
import { inBatches, pathOf } from "./requests.ts";
import type { Subject } from "./subject.ts";
import { STANDARD_DAYS, Traffic, type Visitor } from "./traffic.ts";

const READS_PER_SECOND = 100;
/** Reads are sent in rounds of this many, for as long as the work lasts. */
const ROUND_READS = 20;
const MAX_TRAINING_ROWS = 100_000;
const DAY_MS = 86_400_000;

interface Question {
  body: object;
  /** Whether the visitor must be among the matches. */
  matches(visitor: Visitor): boolean;
}

const SPENT =
  "attributes: { spent: { event: Order Completed, aggregate: sum, of: properties.total, window: 90d } }";
const ACTIVE = "attributes: { active: { aggregate: count, window: 90d } }";

const QUESTIONS: Record<string, Question> = {
  "an attribute in force": {
    body: { where: "spend > 5000", select: { email: "traits.email", spend: "spend" }, sort: "-spend" },
    matches: ({ spend }) => spend > 5000,
  },
  "a draft that reads the orders": {
    body: {
      definitions: SPENT,
      where: "spent > 5000",
      select: { email: "traits.email", spent: "spent" },
      sort: "-spent",
    },
    matches: ({ spend }) => spend > 5000,
  },
  "a draft that reads every event": {
    body: { definitions: ACTIVE, where: "active >= 20", select: { active: "active" }, sort: "-active" },
    matches: ({ events }) => events >= 20,
  },
};

export function measureQueries(type: StoreType, events: number): Promise<void> {
  return Installation.run(type, async (installation) => {
    const traffic = Traffic.ofEvents(events);
    const first = await installation.startServer();
    const ingested = await ingest(first, {
      requests: inBatches(traffic.events(events, STANDARD_DAYS)),
      events,
    });
    console.log(
      `\n${whole(events)} events, ingested at ${whole(ingested.eventsPerSecond)} events/s, ` +
        `with ${ingested.cpuMicrosecondsPerEvent.toFixed(1)} µs of CPU an event`,
    );
    // A new process, so that the memory is the queries' and not what ingest has left.
    await first.stop();
    const server = await installation.startServer();
    await server.untilIdle();

    for (const [name, { body, matches }] of Object.entries(QUESTIONS)) {
      const connection = new Connection(server.port);
      const { result, seconds, cpuSeconds, reads } = await whileReading(server, traffic, () =>
        connection.send(postRequest("/api/query", JSON.stringify(body))).finally(() => connection.close()),
      );
      assert.equal(JSON.parse(result).count, traffic.visitors.filter(matches).length, name);
      console.log(
        `  ${name}: ${seconds.toFixed(1)} s, ${(events / seconds / ingested.eventsPerSecond).toFixed(1)} times as fast as ingest, ` +
          `${((cpuSeconds / events) * 1e6).toFixed(1)} µs of CPU an event\n` +
          `    reads meanwhile ${spread(reads)}; peak memory so far ${megabytes(server.peakMemoryBytes())}`,
      );
    }

    const rows = Math.min(MAX_TRAINING_ROWS, Math.round(events / 10));
    const args = ["export", "profiles", "--rows", writeLabels(installation.folder, traffic, rows)];
    const { result, seconds, cpuSeconds, reads } = await whileReading(server, traffic, () =>
      runCommand(buildIn("."), server, [...args, "--id", "anonymous_id=visitor", "--time", "time"]),
    );
    assert.equal(result.lines, rows);
    console.log(
      `  ${whole(rows)} training rows: ${seconds.toFixed(1)} s, with ${cpuSeconds.toFixed(1)} s of CPU in the server ` +
        `and ${result.cpuSeconds.toFixed(1)} s in the command\n    reads meanwhile ${spread(reads)}`,
    );
  });
}

/** Times the work, and the profile reads that are sent while it lasts. The CPU time includes those reads. */
async function whileReading<Result>(
  server: Subject,
  traffic: Traffic,
  work: () => Promise<Result>,
): Promise<{ result: Result; seconds: number; cpuSeconds: number; reads: number[] }> {
  const nextReads = (): Buffer[] =>
    Array.from({ length: ROUND_READS }, () => traffic.pickVisitor())
      .filter(({ events }) => events > 0)
      .map((visitor) => getRequest(pathOf(visitor)));
  // A server's first reads are slow whatever else it does, since their code is not compiled yet.
  for (let round = 0; round < 10; round++) await paced(server.port, nextReads(), 10 * READS_PER_SECOND);
  globalThis.gc?.();
  const [start, cpuBefore] = [performance.now(), server.cpuSeconds()];
  const reads: number[] = [];
  let isDone = false;
  const timing = async (): Promise<{ result: Result; seconds: number; cpuSeconds: number }> => {
    const result = await work().finally(() => {
      isDone = true;
    });
    return {
      result,
      seconds: (performance.now() - start) / 1000,
      cpuSeconds: server.cpuSeconds() - cpuBefore,
    };
  };
  const reading = async (): Promise<void> => {
    for (; !isDone; await setTimeout(1000 / READS_PER_SECOND))
      reads.push(...(await paced(server.port, nextReads(), READS_PER_SECOND)));
  };
  const [timed] = await Promise.all([timing(), reading()]);
  return { ...timed, reads };
}

/** Regular visitors get more rows, as they would in a table of orders or sessions. */
function writeLabels(folder: string, traffic: Traffic, rows: number): string {
  const random = new Random();
  const lines = Array.from({ length: rows }, () => {
    const time = new Date(Date.now() - random.fraction() * STANDARD_DAYS * DAY_MS).toISOString();
    return `${traffic.pickVisitor().anonymousId},${time},${random.below(2)}\n`;
  });
  const file = join(folder, "labels.csv");
  writeFileSync(file, `visitor,time,label\n${lines.join("")}`);
  return file;
}
