// What erasures make the embedded store write, while events keep arriving.
import { setTimeout } from "node:timers/promises";
import { megabytes, spread, whole } from "./format.ts";
import { ingest } from "./ingest.ts";
import { Installation } from "./installation.ts";
import { paced } from "./load.ts";
import { inBatches, pathOf, singleRequests } from "./requests.ts";
import type { Subject } from "./subject.ts";
import { Traffic, type Visitor } from "./traffic.ts";

const DAYS = 60;
const EVENTS_PER_SECOND = 200;
/** Events are sent in this share of each second. Without a gap, their own work would keep `backlog` above 0. */
const SENDING_SHARE = 0.6;
const ERASED_TOGETHER = 100;
const STREAM_ERASURES = 30;
/** Long enough that each erasure of the stream is due before the next is asked for. */
const STREAM_INTERVAL_MS = 2000;
const QUIET_MS = 5000;
/** The visitors before this one are regulars, with far more events than most. */
const FIRST_ERASED = 200;

interface Cost {
  bytes: number;
  seconds: number;
  acknowledgements: number[];
}

export async function measureErasure(events: number): Promise<void> {
  console.log(`\nErasures on the embedded store, under ${EVENTS_PER_SECOND} events a second`);
  for (const count of [Math.round(events / 10), events])
    await Installation.run("embedded", (installation) => fillAndErase(installation, count));
}

async function fillAndErase(installation: Installation, events: number): Promise<void> {
  const traffic = Traffic.ofEvents(events);
  const filled = await installation.startServer();
  await ingest(filled, { events, requests: inBatches(traffic.events(events, DAYS)) });
  // A start compresses the log into a table, so that the fill's last writes do not count as the erasures'.
  await filled.stop();
  const server = await installation.startServer();
  const visitors = traffic.visitors.slice(FIRST_ERASED).filter((visitor) => visitor.events > 0);
  const erase = (visitor: Visitor): Promise<unknown> => server.get(pathOf(visitor), "DELETE");

  await underLoad(server, traffic, () => untilCompacted(server));
  const quiet = await underLoad(server, traffic, () => setTimeout(QUIET_MS));

  let doneSeconds = 0;
  const together = await underLoad(server, traffic, async () => {
    const start = performance.now();
    await Promise.all(visitors.splice(0, ERASED_TOGETHER).map(erase));
    await server.untilIdle();
    doneSeconds = (performance.now() - start) / 1000;
    // The compactions that LevelDB starts by itself afterwards are a cost of the erasures too.
    await untilCompacted(server);
  });
  // Only now is the store sure to hold no half-finished compaction, which would make it seem larger.
  const size = server.diskBytes();
  console.log(`  ${whole(events)} events, ${megabytes(size)} on disk`);
  console.log(`    no erasures: ${rateOf(quiet)}; events answered in ${spread(quiet.acknowledgements)}`);
  const bytes = together.bytes - (quiet.bytes / quiet.seconds) * together.seconds;
  const written = `${megabytes(bytes)} written beyond the events' own, ${(bytes / size).toFixed(1)} times the store`;
  console.log(
    `    ${ERASED_TOGETHER} together: done in ${doneSeconds.toFixed(1)} s, ${written}; events answered in ${spread(together.acknowledgements)}`,
  );

  const stream = await underLoad(server, traffic, async () => {
    for (const visitor of visitors.splice(0, STREAM_ERASURES))
      await Promise.all([erase(visitor), setTimeout(STREAM_INTERVAL_MS)]);
    await server.untilIdle();
  });
  console.log(
    `    then ${STREAM_ERASURES}, one every ${STREAM_INTERVAL_MS / 1000} s: done in ${whole(stream.seconds)} s, ${rateOf(stream)}`,
  );
}

/** Counts all that the server writes during the work, the arriving events included. */
async function underLoad(server: Subject, traffic: Traffic, work: () => Promise<void>): Promise<Cost> {
  const [start, bytesBefore] = [performance.now(), server.bytesWritten()];
  const acknowledgements: number[] = [];
  let isWorking = true;
  const load = async (): Promise<void> => {
    while (isWorking) {
      const requests = singleRequests(traffic.events(EVENTS_PER_SECOND, 0));
      const sent = paced(server.port, requests, EVENTS_PER_SECOND / SENDING_SHARE);
      const [latencies] = await Promise.all([sent, setTimeout(1000)]);
      acknowledgements.push(...latencies);
    }
  };
  const timed = async (): Promise<Cost> => {
    await work().finally(() => {
      isWorking = false;
    });
    const seconds = (performance.now() - start) / 1000;
    return { bytes: server.bytesWritten() - bytesBefore, seconds, acknowledgements };
  };
  return (await Promise.all([timed(), load()]))[0];
}

async function untilCompacted(server: Subject): Promise<void> {
  for (let before = -1; before !== server.diskBytes(isTableFile); await setTimeout(QUIET_MS))
    before = server.diskBytes(isTableFile);
}

function isTableFile(file: string): boolean {
  return file.endsWith(".ldb");
}

function rateOf({ bytes, seconds }: Cost): string {
  return `${(bytes / 2 ** 20 / seconds).toFixed(1)} MB written a second`;
}
