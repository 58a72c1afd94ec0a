// What ten times the events and visitors do to the rate, the memory and a start after a crash.
import { checkSample } from "./check.ts";
import { whole } from "./format.ts";
import { type Costs, costLines, ingest, rateOf } from "./ingest.ts";
import { Installation, liveSettings, standardSettings } from "./installation.ts";
import { Visits } from "./live-traffic.ts";
import { type Build, chosen, type Options } from "./options.ts";
import { inBatches } from "./requests.ts";
import { inRounds, median, printContender, ratioLines } from "./rounds.ts";
import { STANDARD_DAYS, Traffic } from "./traffic.ts";

export const GROWTH_LOADS = ["batches", "visits"] as const;
type GrowthLoad = (typeof GROWTH_LOADS)[number];

interface Fill {
  name: string;
  build: Build;
  events: number;
}

export async function measureGrowth(options: Options, load: GrowthLoad): Promise<void> {
  console.log(`\nThe ${load} load at two sizes, made as it is sent, ${options.rounds} rounds`);
  const fillOf = (build: Build, events: number): Fill => ({
    name: `${build.name}, ${whole(events)}`,
    build,
    events,
  });
  const pairs = chosen(options, options.builds).map((build) => ({
    small: fillOf(build, Math.round(options.events / 10)),
    large: fillOf(build, options.events),
  }));
  const fills = pairs.flatMap(({ small, large }) => [small, large]);
  const results = await inRounds(
    { ...options, contenders: [] },
    fills,
    (fill) => fillAndKill(options, load, fill),
    rateOf,
  );
  for (const { small, large } of pairs) {
    for (const { name } of [small, large]) {
      const runs = results.get(name) ?? [];
      console.log(`  ${name} events`);
      printContender("", [
        ...costLines(runs),
        `${median(runs, (run) => run.restartSeconds).toFixed(1)} s to start after kill -9`,
        ...ratioLines(results, name, [small.name], "rate", (run) => run.eventsPerSecond),
        ...ratioLines(results, name, [small.name], "peak memory", (run) => run.peakMemoryBytes),
      ]);
    }
  }
}

function fillAndKill(
  { store }: Options,
  load: GrowthLoad,
  { build, events }: Fill,
): Promise<Costs & { restartSeconds: number }> {
  return Installation.run(store, async (installation) => {
    const [traffic, base] =
      load === "visits"
        ? [new Visits(events), liveSettings()]
        : [Traffic.ofEvents(events), standardSettings()];
    const killed = await installation.startServer({ build, base });
    const costs = await ingest(killed, {
      events,
      requests: inBatches(traffic.events(events, STANDARD_DAYS)),
    });
    await killed.stop("SIGKILL");
    const start = performance.now();
    const server = await installation.startServer({ build, base });
    const restartSeconds = (performance.now() - start) / 1000;
    await server.untilIdle();
    await checkSample(server, traffic);
    return { ...costs, restartSeconds };
  });
}
