// Import and export, through the command line, at two sizes.
import assert from "node:assert/strict";
import { checkSample } from "./check.ts";
import { runCommand, writeHistory } from "./command.ts";
import { megabytes, whole } from "./format.ts";
import { Installation, type StoreType } from "./installation.ts";
import { buildIn } from "./options.ts";
import { pathOf } from "./requests.ts";
import { Traffic } from "./traffic.ts";

export async function measureHistory(type: StoreType, events: number): Promise<void> {
  for (const count of [Math.round(events / 10), events])
    await Installation.run(type, (installation) => importAndExport(installation, count));
}

async function importAndExport(installation: Installation, count: number): Promise<void> {
  const traffic = Traffic.ofEvents(count);
  const file = await writeHistory(installation.folder, traffic, count);
  const server = await installation.startServer();
  console.log(`\n${whole(count)} events in a file`);

  const timed = async (name: string, args: string[]): Promise<number> => {
    const start = performance.now();
    const { lines, peakMemoryBytes } = await runCommand(buildIn("."), server, args);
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
