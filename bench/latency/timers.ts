// How soon timers and `decide` fire actions, under load and with many timers pending.
import assert from "node:assert/strict";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { audienceSizes, checkSample } from "../check.ts";
import { postRequest } from "../connection.ts";
import { spread, whole } from "../format.ts";
import { ingest } from "../ingest.ts";
import {
  Installation,
  type Settings,
  type StoreType,
  standardSettings,
  withDefinitions,
} from "../installation.ts";
import { paced } from "../load.ts";
import { mixedLoad } from "../mixed-load.ts";
import { batchRequests } from "../requests.ts";
import { fromNewUsers, Traffic, type Visitor } from "../traffic.ts";
import { countLost, countMissing, delaysOf, Prober, type Webhook } from "./probes.ts";

const SECONDS = 30;
const PROBES_PER_SECOND = 30;
/** A probe's timer falls due this long after it is sent. */
const PROBE_WINDOW_MS = 3000;
const TOP_LOAD_SHARE = 1 / 5;

function settingsFor(webhook: Webhook): Settings {
  return withDefinitions(standardSettings(), {
    attributes: {
      trials: { event: "Trial Started", aggregate: "count", window: "14d" },
      probes: { event: "Probe", aggregate: "count", window: `${PROBE_WINDOW_MS / 1000}s` },
    },
    audiences: { on_trial: "trials > 0", probing: "probes > 0" },
    actions: {
      exited: { on: { exited: "probing" }, webhook },
      offer: { on: { event: "Asked" }, cap: { count: 1, window: "7d" }, payload: { percent: 10 } },
    },
  });
}

export async function measureTimers(type: StoreType, events: number): Promise<void> {
  const timers = Math.round(events / 3);
  const prober = new Prober();
  const base = settingsFor(await prober.listen());
  await Installation.run(type, async (installation) => {
    const server = await installation.startServer({ base });
    console.log(`\nSetting ${whole(timers)} timers`);
    const trials = await ingest(server, {
      events: timers,
      requests: batchRequests(fromNewUsers("Trial Started", timers)),
    });
    assert.equal((await audienceSizes(server)).on_trial, timers);
    console.log(`  ${whole(trials.eventsPerSecond)} new members a second`);

    const traffic = Traffic.ofEvents(events);
    const eventsOf = (count: number): Iterable<string> => traffic.events(count, 0);
    const count = Math.ceil(events * TOP_LOAD_SHARE);
    const top = await ingest(server, { events: count, requests: batchRequests(eventsOf(count)) });
    console.log(`\nAt half of the top load, ${whole(top.eventsPerSecond / 2)} events/s`);

    const members = traffic.visitors.filter(({ userId, events, kept }) => userId && events > 2 && !kept);
    const questions = Array.from({ length: SECONDS * PROBES_PER_SECOND }, (_, index) => {
      const member = members[index % members.length] as Visitor;
      member.events++;
      return postRequest("/api/decide", JSON.stringify({ event: "Asked", userId: member.userId }));
    });
    const [, { probes, acknowledgements }, decided, syncs] = await Promise.all([
      mixedLoad(traffic, eventsOf, top.eventsPerSecond / 2, SECONDS)(server),
      prober.send(server, PROBES_PER_SECOND, SECONDS),
      paced(server.port, questions, PROBES_PER_SECOND),
      timeSyncs(join(installation.folder, "syncs")),
    ]);
    await server.untilIdle();
    const lost = await countLost(() => countMissing(probes, ["exited"]));
    await checkSample(server, traffic);
    const delays = delaysOf(probes, "exited").map((delay) => delay - PROBE_WINDOW_MS);
    console.log(`  timer to webhook       ${spread(delays)}, ${lost} lost`);
    console.log(`  decide, which fires    ${spread(decided)}`);
    console.log(`  storing one event      ${spread(acknowledgements)}`);
    console.log(`  the disk's sync        ${spread(syncs)}`);
  }).finally(() => prober.close());
}

async function timeSyncs(path: string): Promise<number[]> {
  const file = await open(path, "a");
  const latencies: number[] = [];
  for (const end = performance.now() + SECONDS * 1000; performance.now() < end; ) {
    await setTimeout(1000 / PROBES_PER_SECOND);
    await file.write("event");
    const start = performance.now();
    await file.datasync();
    latencies.push(performance.now() - start);
  }
  await file.close();
  return latencies;
}
