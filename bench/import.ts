// The rate of the `import` command, which shares the machine with its server.

import { checkSample } from "./check.ts";
import { type CommandResult, runCommand, writeHistory } from "./command.ts";
import { megabytes, whole } from "./format.ts";
import { type Costs, costLines, costsOf, rateOf } from "./ingest.ts";
import { Installation } from "./installation.ts";
import { type Build, type Options, OTHER_BUILD } from "./options.ts";
import { inRounds, median, printContender, ratioLines } from "./rounds.ts";
import { Traffic } from "./traffic.ts";

export function measureImport(options: Options): Promise<void> {
  const { store, events, builds, rounds } = options;
  console.log(`\n${whole(events)} events imported from a file, ${rounds} rounds`);
  // This installation starts no server. It only gives the file a folder that lasts for all the rounds.
  return Installation.run("embedded", async ({ folder }) => {
    const traffic = Traffic.ofEvents(events);
    const file = await writeHistory(folder, traffic, events);
    const runOnce = (build: Build): Promise<Costs & { command: CommandResult }> =>
      Installation.run(store, async (installation) => {
        const server = await installation.startServer({ build });
        const running = runCommand(build, server, ["import", file]);
        const costs = await costsOf(server, events, () => running);
        await checkSample(server, traffic);
        return { ...costs, command: await running };
      });
    const results = await inRounds(options, builds, runOnce, rateOf);
    for (const [name, runs] of results) {
      const cpu = median(runs, ({ command }) => (command.cpuSeconds / events) * 1e6).toFixed(1);
      const memory = megabytes(median(runs, ({ command }) => command.peakMemoryBytes));
      printContender(name, [
        ...costLines(runs),
        `the command adds ${cpu} µs of CPU an event, and its memory peaks at ${memory}`,
        ...ratioLines(results, name, [OTHER_BUILD], "rate", (run) => run.eventsPerSecond),
      ]);
    }
  });
}
