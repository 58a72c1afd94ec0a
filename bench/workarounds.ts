// What each of the embedded store's workarounds for LevelDB gains. The product has no switch for them, so each is
// compared with a copy of the built server in which the workaround's module does nothing.
import assert from "node:assert/strict";
import { cpSync, existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { getRequest } from "./connection.ts";
import { megabytes, range, whole } from "./format.ts";
import { ingest } from "./ingest.ts";
import { Installation } from "./installation.ts";
import { paced, percentile } from "./load.ts";
import { batchRequests, pathOf } from "./requests.ts";
import type { Subject } from "./subject.ts";
import { BATCH_EVENTS, Traffic } from "./traffic.ts";

/** A module of `stores/embedded`, and the source of a module with the same exports that does nothing. */
interface Workaround {
  name: string;
  emptyModule: string;
}

/** These exist to keep reads fast while LevelDB compacts and deletes files. */
const FOR_LATENCY: Workaround[] = [
  {
    name: "compaction-thread",
    emptyModule: "export async function listThreads() {} export async function lowerCompactionPriority() {}",
  },
  { name: "file-keeper", emptyModule: "export class FileKeeper { close() {} }" },
];
const RECLAIMER: Workaround = {
  name: "reclaimer",
  emptyModule: "export class Reclaimer { notePurged() {} close() {} }",
};

const STORED_DAYS = 60;
const RETENTION = "7d";
/** Large events fill LevelDB's write buffer every few seconds. Ordinary ones alone would need minutes. */
const LARGE_EVENT_BYTES = 10_000;
const LARGE_EVENTS_PER_VISITOR = 5;
/** This many fit in the write buffer of 64 MB. */
const MAX_LARGE_EVENTS_PER_FILL = 4000;
const PER_SECOND = { largeEvents: 1250, reads: 250 };
/** Without these limits, a long stall would pile up requests until the server refused some, which fails the run. */
const READ_CONNECTIONS = 128;
const WRITE_CONNECTIONS = 8;
/** The reads of a server's first seconds are slow until its code is compiled, so they are not counted. */
const WARM_UP_SECONDS = 3;
/** Longer than the reclaimer waits after a purge. */
const DISK_AT_REST_MS = 4000;
const PERCENTILES = { p50: 0.5, p99: 0.99, "p99.9": 0.999, max: 1 };

interface Build {
  name: string;
  /** The path of its `backstitch` command. */
  program: string;
}

type Load = Record<"reads" | "largeBatches", Buffer[]>;

interface Run {
  readMs: number[];
  cpuSeconds: number;
  compactions: number;
  deletedFiles: number;
}

const PRODUCT: Build = { name: "the product", program: "dist/cli/main.js" };

/** The store starts with `events` ordinary events, and each run sends as many large ones. */
export function measureWorkarounds(events: number, rounds: number): Promise<void> {
  return Installation.run("embedded", async (filled) => {
    const traffic = Traffic.ofEvents(events);
    await fill(filled, events, batchRequests(traffic.events(events, STORED_DAYS)));
    console.log(
      `\nDisk after ${whole(events)} events of ${STORED_DAYS} days get a retention of ${RETENTION}`,
    );
    await compareDisk(filled);

    // Each start of a server turns LevelDB's log into a file of level 0, and four such files begin a compaction.
    // After three fills in all, a run's first flush makes the fourth.
    const large = new Traffic(1, { eventBytes: LARGE_EVENT_BYTES });
    const perFill = Math.min(events / 5, MAX_LARGE_EVENTS_PER_FILL);
    await fill(filled, perFill, largeBatches(large, perFill));
    await fill(filled, perFill, largeBatches(large, perFill));
    await compareLatency(filled, loadOf(traffic, large, events), rounds);
  });
}

async function fill(installation: Installation, events: number, requests: Buffer[]): Promise<void> {
  const server = await installation.startServer();
  await ingest(server, { events, requests, connections: WRITE_CONNECTIONS });
  await server.stop();
}

async function compareLatency(filled: Installation, load: Load, rounds: number): Promise<void> {
  const { largeEvents, reads } = PER_SECOND;
  console.log(`\nRead latency in ms, at ${reads} reads and ${whole(largeEvents)} events of 10 KB a second`);
  const results = [PRODUCT, ...FOR_LATENCY.map(buildWithout)].map((build) => ({ build, runs: [] as Run[] }));
  for (let round = 0; round < rounds; round++) {
    // Each round starts with another build, so that no build always runs first.
    const first = round % results.length;
    for (const { build, runs } of [...results.slice(first), ...results.slice(0, first)]) {
      const run = await onCopyOf(filled, (installation) => applyLoad(installation, build, load));
      runs.push(run);
      const latency = describePercentiles((share) => inMs(percentile(run.readMs, share)));
      console.log(
        `  round ${round + 1}, ${build.name.padEnd(26)} ${latency}; ${run.compactions} compactions, ${run.deletedFiles} files deleted, ${run.cpuSeconds.toFixed(1)} s of CPU`,
      );
    }
  }
  console.log("  The median of the rounds, with the lowest and highest:");
  for (const { build, runs } of results) {
    const ofEachRun = (share: number): number[] => runs.map(({ readMs }) => percentile(readMs, share));
    console.log(
      `  ${build.name.padEnd(26)} ${describePercentiles((share) => range(ofEachRun(share), inMs))}`,
    );
  }
}

/** One run of each build is enough, since sizes do not depend on the machine's speed. */
async function compareDisk(filled: Installation): Promise<void> {
  for (const { name, program } of [PRODUCT, buildWithout(RECLAIMER)]) {
    await onCopyOf(filled, async (installation) => {
      const server = await installation.startServer({ program, settings: { retention: RETENTION } });
      const before = server.diskBytes();
      await untilDiskAtRest(server);
      console.log(`  ${name.padEnd(26)} from ${megabytes(before)} to ${megabytes(server.diskBytes())}`);
    });
  }
}

function buildWithout({ name, emptyModule }: Workaround): Build {
  const folder = `build/bench/without-${name}`;
  rmSync(folder, { recursive: true, force: true });
  for (const part of ["dist", "package.json"]) cpSync(part, join(folder, part), { recursive: true });
  const file = join(folder, `dist/stores/embedded/${name}.js`);
  assert(existsSync(file), `The build has no ${name}.js to replace`);
  writeFileSync(file, emptyModule);
  return { name: `without ${name}`, program: join(folder, PRODUCT.program) };
}

function onCopyOf<Result>(
  filled: Installation,
  work: (copy: Installation) => Promise<Result>,
): Promise<Result> {
  return Installation.run("embedded", (copy) => {
    cpSync(join(filled.folder, "store"), join(copy.folder, "store"), { recursive: true });
    return work(copy);
  });
}

function loadOf(traffic: Traffic, large: Traffic, largeEvents: number): Load {
  const seconds = largeEvents / PER_SECOND.largeEvents;
  const readers = Array.from({ length: seconds * PER_SECOND.reads }, () => traffic.pickVisitor());
  return {
    reads: readers.filter(({ events }) => events > 0).map((visitor) => getRequest(pathOf(visitor))),
    largeBatches: largeBatches(large, largeEvents),
  };
}

/** The large events come from new visitors whom nobody reads, so that they do not make the reads more costly. */
function largeBatches(large: Traffic, events: number): Buffer[] {
  function* messages(): Generator<string> {
    for (let made = 0; made < events; made += LARGE_EVENTS_PER_VISITOR)
      yield* large.events(LARGE_EVENTS_PER_VISITOR, 0, large.newVisitor(undefined));
  }
  return batchRequests(messages());
}

async function applyLoad(installation: Installation, { program }: Build, load: Load): Promise<Run> {
  const server = await installation.startServer({ program });
  // Otherwise this process could pause for a garbage collection while it times the reads.
  globalThis.gc?.();
  const cpuBefore = server.cpuSeconds();
  const [readMs] = await Promise.all([
    paced(server.port, load.reads, PER_SECOND.reads, { maxConnections: READ_CONNECTIONS }),
    paced(server.port, load.largeBatches, PER_SECOND.largeEvents / BATCH_EVENTS, {
      maxConnections: WRITE_CONNECTIONS,
    }),
  ]);
  const cpuSeconds = server.cpuSeconds() - cpuBefore;
  // A clean stop would wait for the compaction that is under way.
  await server.stop("SIGKILL");
  const levelDbLog = readFileSync(join(installation.folder, "store/LOG"), "latin1");
  const linesWith = (text: string): number => levelDbLog.split(text).length - 1;
  return {
    readMs: readMs.slice(WARM_UP_SECONDS * PER_SECOND.reads),
    cpuSeconds,
    compactions: linesWith(" Compacting "),
    deletedFiles: linesWith(" Delete type="),
  };
}

async function untilDiskAtRest(server: Subject): Promise<void> {
  for (let before = -1; before !== server.diskBytes(); await setTimeout(DISK_AT_REST_MS)) {
    await server.untilIdle();
    before = server.diskBytes();
  }
}

function describePercentiles(show: (share: number) => string): string {
  return Object.entries(PERCENTILES)
    .map(([name, share]) => `${name} ${show(share)}`)
    .join(", ");
}

function inMs(milliseconds: number): string {
  return milliseconds.toFixed(1);
}
