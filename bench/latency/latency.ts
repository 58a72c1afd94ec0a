// How soon webhooks and reads are answered under the visits load, alone and while something else keeps the server busy.
import { checkSample } from "../check.ts";
import { range, whole } from "../format.ts";
import { Installation, liveSettings, type Settings, withDefinitions } from "../installation.ts";
import { Visits } from "../live-traffic.ts";
import { percentile } from "../load.ts";
import { mixedLoad } from "../mixed-load.ts";
import type { Build, Options } from "../options.ts";
import { inBatches } from "../requests.ts";
import { inRounds, printContender } from "../rounds.ts";
import { backfill } from "./backfill.ts";
import { burst } from "./burst.ts";
import { companyEnters } from "./company.ts";
import { type Disturbance, type Figures, type Stage, sendAll, until } from "./disturbance.ts";
import { heavyProfiles } from "./heavy.ts";
import { idleFigures } from "./idle.ts";
import { countLost, countMissing, delaysOf, Prober, type Webhook } from "./probes.ts";
import { firstSync } from "./sync.ts";

const PROBES_PER_SECOND = 50;
/** The load runs this long before the timing starts, so that the server's code is compiled and visitors return. */
const WARM_UP_SECONDS = 6;
/** Each probe fires both. */
const ACTIONS = ["on_event", "on_entered"];
const IDLE_EVENTS = 1000;

export interface LatencyOptions extends Options {
  seconds: number;
  /** Resolves to the events a second that a build is to be sent. */
  rateFor(build: Build): Promise<number>;
}

const UNDISTURBED: Disturbance = { settings: {}, run: (_, signal) => until(signal, () => false) };

/** `events` is the size of the heavy profiles, the backfill and the sync. A burst is half as large, and a company a tenth. */
export const SCENARIOS = {
  steady: (options, build) => underLoad(options, build, UNDISTURBED),
  burst: async (options, build) =>
    underLoad(options, build, await burst(Math.round(options.events / 2), 200)),
  "failing-burst": async (options, build) =>
    underLoad(options, build, await burst(Math.round(options.events / 2), 503)),
  heavy: (options, build) => underLoad(options, build, heavyProfiles(options.events)),
  backfill: (options, build) => underLoad(options, build, backfill(options.events)),
  sync: async (options, build) => underLoad(options, build, await firstSync(options.events)),
  company: (options, build) => underLoad(options, build, companyEnters(Math.round(options.events / 10))),
  idle,
} satisfies Record<string, (options: LatencyOptions, build: Build) => Promise<Figures>>;

export async function measureLatency(
  options: LatencyOptions,
  scenarios: (keyof typeof SCENARIOS)[],
): Promise<void> {
  const show = (value: number): string => (Number.isInteger(value) ? whole(value) : value.toFixed(1));
  for (const scenario of scenarios) {
    console.log(`\nLatency, ${scenario}: ${options.seconds} s, ${options.rounds} rounds`);
    const run = (build: Build): Promise<Figures> => SCENARIOS[scenario](options, build);
    const results = await inRounds(options, options.builds, run, () => "done");
    for (const [name, runs] of results) {
      const line = (figure: string): string =>
        `${figure.padEnd(44)} ${range(
          runs.map((each) => Number(each[figure])),
          show,
        )}`;
      printContender(name, Object.keys(runs[0] ?? {}).map(line));
    }
  }
}

async function underLoad(options: LatencyOptions, build: Build, disturbance: Disturbance): Promise<Figures> {
  const { seconds } = options;
  const rate = Math.round(await options.rateFor(build));
  return onStage(options, build, disturbance.settings, async (stage, prober) => {
    const { server } = stage;
    const traffic = new Visits(rate * (1 + WARM_UP_SECONDS + seconds));
    const loadFor = (duration: number): ReturnType<typeof mixedLoad> =>
      mixedLoad(traffic, (count) => traffic.events(count), rate, duration);
    await disturbance.prepare?.(stage);
    // The reads need some profiles to exist.
    await sendAll(server, inBatches(traffic.events(rate)));
    await server.untilIdle();
    const [, warmUp] = await Promise.all([
      loadFor(WARM_UP_SECONDS)(server),
      prober.send(server, PROBES_PER_SECOND, WARM_UP_SECONDS),
    ]);
    await server.untilIdle();

    const ended = new AbortController();
    const [reads, { probes }, disturbedUntil] = await Promise.all([
      loadFor(seconds)(server),
      prober.send(server, PROBES_PER_SECOND, seconds).finally(() => ended.abort()),
      disturbance.run(stage, ended.signal).then(() => performance.now()),
    ]);
    await server.untilIdle();
    const lost = await countLost(() => countMissing([...warmUp.probes, ...probes], ACTIONS));
    const own = await disturbance.check?.(stage);
    await checkSample(server, traffic);
    const timed = probes.filter(({ sentAt }) => sentAt <= disturbedUntil);
    return {
      "load, events/s": rate,
      "probes timed": timed.length,
      ...percentiles("event to webhook, on: event", delaysOf(timed, "on_event")),
      ...percentiles("event to webhook, on: entered", delaysOf(timed, "on_entered")),
      "lost webhooks": lost,
      ...percentiles("read", reads),
      "peak memory, MB": Math.round(server.peakMemoryBytes() / 2 ** 20),
      ...own,
    };
  }).finally(() => disturbance.close?.());
}

/** The server has some members, and their timers, but nothing that is due. */
function idle(options: LatencyOptions, build: Build): Promise<Figures> {
  return onStage(options, build, {}, async ({ server, seconds }) => {
    await sendAll(server, inBatches(new Visits(IDLE_EVENTS).events(IDLE_EVENTS)));
    await server.untilIdle();
    return idleFigures(server, seconds);
  });
}

async function onStage(
  { store, seconds }: LatencyOptions,
  build: Build,
  settings: Partial<Settings>,
  work: (stage: Stage, prober: Prober) => Promise<Figures>,
): Promise<Figures> {
  const prober = new Prober();
  const base = withDefinitions(probeSettings(await prober.listen()), settings);
  return Installation.run(store, async (installation) => {
    const server = await installation.startServer({ build, base });
    return work({ installation, server, seconds }, prober);
  }).finally(() => prober.close());
}

function probeSettings(webhook: Webhook): Settings {
  return withDefinitions(liveSettings(), {
    attributes: { probes: { event: "Probe", aggregate: "count" } },
    audiences: { probed: "probes > 0" },
    actions: {
      on_event: { on: { event: "Probe" }, webhook },
      on_entered: { on: { entered: "probed" }, webhook },
    },
  });
}

function percentiles(name: string, milliseconds: number[]): Figures {
  return {
    [`${name}, p50, ms`]: percentile(milliseconds, 0.5),
    [`${name}, p99, ms`]: percentile(milliseconds, 0.99),
  };
}
