// Import and export, through the command line, at two sizes.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createWriteStream } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { checkSample } from "./check.ts";
import { SECRET_KEY } from "./connection.ts";
import { megabytes, whole } from "./format.ts";
import { ingest } from "./ingest.ts";
import { Installation, type StoreType } from "./installation.ts";
import { batchRequests, pathOf } from "./requests.ts";
import type { Subject } from "./subject.ts";
import { Traffic } from "./traffic.ts";
import { MemoryWatch } from "./usage.ts";

const DAYS = 60;
const LINES_PER_WRITE = 1000;
const NEWLINE = 10;

export async function measureHistory(type: StoreType, events: number): Promise<void> {
  const small = Math.round(events / 10);
  const overHttp = await Installation.run(type, async (installation) => {
    const requests = batchRequests(Traffic.ofEvents(small).events(small, DAYS));
    return ingest(await installation.startServer(), { events: small, requests });
  });
  console.log(`\n${whole(small)} events over HTTP: ${whole(overHttp.eventsPerSecond)} events/s`);
  for (const count of [small, events])
    await Installation.run(type, (installation) => importAndExport(installation, count));
}

async function importAndExport(installation: Installation, count: number): Promise<void> {
  const traffic = Traffic.ofEvents(count);
  const file = join(installation.folder, "history.jsonl");
  await pipeline(inChunks(traffic.events(count, DAYS)), createWriteStream(file));
  const server = await installation.startServer();
  console.log(`\n${whole(count)} events in a file`);

  const timed = async (name: string, args: string[]): Promise<number> => {
    const start = performance.now();
    const { lines, peakMemoryBytes } = await runCommand(server, args);
    await server.untilIdle();
    const seconds = (performance.now() - start) / 1000;
    const memory = `peak memory ${megabytes(peakMemoryBytes)} in the command, ${megabytes(server.peakMemoryBytes())} in the server`;
    console.log(`  ${name}  ${seconds.toFixed(1)} s, ${whole(count / seconds)} events/s, ${memory}`);
    return lines;
  };
  await timed("import", ["import", file]);
  await checkSample(server, traffic);
  assert.equal(await timed("export", ["export", "events"]), count);

  const regular = traffic.visitors[1000] ?? traffic.pickVisitor();
  const start = performance.now();
  await server.get(pathOf(regular), "DELETE");
  const answeredMs = performance.now() - start;
  await server.untilIdle();
  const purged = `purged in ${((performance.now() - start) / 1000).toFixed(1)} s`;
  console.log(`  erasure of ${whole(regular.events)} events: answered in ${whole(answeredMs)} ms, ${purged}`);
}

async function runCommand(
  { port }: Subject,
  args: string[],
): Promise<Record<"lines" | "peakMemoryBytes", number>> {
  const env = {
    ...process.env,
    BACKSTITCH_SECRET_KEY: SECRET_KEY,
    BACKSTITCH_URL: `http://127.0.0.1:${port}`,
  };
  const child = spawn(process.execPath, ["dist/cli/main.js", ...args], { env });
  let lines = 0;
  let log = "";
  child.stdout.on("data", (bytes: Buffer) => {
    for (let at = bytes.indexOf(NEWLINE); at >= 0; at = bytes.indexOf(NEWLINE, at + 1)) lines++;
  });
  child.stderr.on("data", (text) => {
    log = String(text);
  });
  const memory = new MemoryWatch(child.pid);
  const [code] = await once(child, "close").finally(() => memory.stop());
  assert.equal(code, 0, log);
  return { lines, peakMemoryBytes: memory.peakBytes };
}

function* inChunks(lines: Iterable<string>): Generator<string> {
  const chunk: string[] = [];
  for (const line of lines) if (chunk.push(`${line}\n`) === LINES_PER_WRITE) yield chunk.splice(0).join("");
  yield chunk.join("");
}
