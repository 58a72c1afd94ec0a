// How soon Backstitch acts, under load and with many timers pending.
import assert from "node:assert/strict";
import { once } from "node:events";
import { open } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import { checkSample } from "./check.ts";
import { postRequest } from "./connection.ts";
import { spread, whole } from "./format.ts";
import { ingest } from "./ingest.ts";
import { Installation, type StoreType, standardSettings } from "./installation.ts";
import { flatOut, paced } from "./load.ts";
import { mixedLoad } from "./reads.ts";
import { batchRequests } from "./requests.ts";
import { Traffic, type Visitor } from "./traffic.ts";

const SECONDS = 30;
const PROBES_PER_SECOND = 30;
const PROBE_WINDOW_MS = 3000;
const TOP_LOAD_SHARE = 1 / 5;

interface Notice {
  type: "entered" | "exited";
  data: { profile: { identifiers: { value: string }[]; lastSeen: string } };
}

function settingsFor(port: number): object {
  const standard = standardSettings();
  const webhook = { url: `http://127.0.0.1:${port}/`, secret: "YmVuY2htYXJr" };
  return {
    attributes: {
      ...standard.attributes,
      trials: { event: "Trial Started", aggregate: "count", window: "14d" },
      probes: { event: "Probe", aggregate: "count", window: `${PROBE_WINDOW_MS / 1000}s` },
    },
    audiences: { ...standard.audiences, on_trial: "trials > 0", probing: "probes > 0" },
    actions: {
      entered: { on: { entered: "probing" }, webhook },
      exited: { on: { exited: "probing" }, webhook },
      offer: { on: { event: "Asked" }, cap: { count: 1, window: "7d" }, payload: { percent: 10 } },
    },
  };
}

export async function measureActing(type: StoreType, events: number): Promise<void> {
  const timers = Math.round(events / 3);
  const sentAt = new Map<string, number>();
  const delays = { entered: [] as number[], exited: [] as number[] };
  const receiver = createServer(async (request, response) => {
    const { type: crossing, data } = (await json(request)) as Notice;
    const { identifiers, lastSeen } = data.profile;
    const due =
      crossing === "entered"
        ? sentAt.get(identifiers[0]?.value ?? "")
        : Date.parse(lastSeen) + PROBE_WINDOW_MS;
    delays[crossing].push(Date.now() - Number(due));
    response.end();
  });
  await once(receiver.listen(0, "127.0.0.1").unref(), "listening");

  await Installation.run(type, async (installation) => {
    const server = await installation.startServer({
      settings: settingsFor((receiver.address() as AddressInfo).port),
    });
    console.log(`\nSetting ${whole(timers)} timers`);
    const start = performance.now();
    await flatOut(server.port, batchRequests(trials(timers)), 16);
    await server.untilIdle();
    const { audiences } = await server.get<{ audiences: { name: string; size: number }[] }>("/api/audiences");
    assert.equal(audiences.find(({ name }) => name === "on_trial")?.size, timers);
    console.log(`  ${whole((timers / (performance.now() - start)) * 1000)} new members a second`);

    const traffic = Traffic.ofEvents(events);
    const count = Math.ceil(events * TOP_LOAD_SHARE);
    const top = await ingest(server, {
      events: count,
      requests: batchRequests(traffic.events(count, 0)),
    });
    console.log(`\nAt half of the top load, ${whole(top.eventsPerSecond / 2)} events/s`);

    const singles = (path: string, event: string, userOf: (index: number) => string): Buffer[] =>
      Array.from({ length: SECONDS * PROBES_PER_SECOND }, (_, index) =>
        postRequest(path, JSON.stringify({ event, userId: userOf(index) })),
      );
    const members = traffic.visitors.filter(({ userId, events, kept }) => userId && events > 2 && !kept);
    const probes = singles("/v1/track", "Probe", (index) => `probe-${index}`);
    const questions = singles(
      "/api/decide",
      "Asked",
      (index) => members[index % members.length]?.userId ?? "",
    );
    for (const index of questions.keys()) (members[index % members.length] as Visitor).events++;
    const applyLoad = mixedLoad(traffic, top.eventsPerSecond / 2, SECONDS);
    const [, stored, decided, syncs] = await Promise.all([
      applyLoad(server),
      paced(server.port, probes, PROBES_PER_SECOND, {
        onSend: (index) => sentAt.set(`probe-${index}`, Date.now()),
      }),
      paced(server.port, questions, PROBES_PER_SECOND),
      timeSyncs(join(installation.folder, "syncs")),
    ]);
    await setTimeout(PROBE_WINDOW_MS);
    await server.untilIdle();
    await setTimeout(1000);
    await checkSample(server, traffic);
    // A probe whose membership is recomputed too late is never seen to enter the audience.
    const missed = probes.length - delays.entered.length;
    console.log(
      `  event to webhook       ${spread(delays.entered)}${missed > 0 ? `, and ${missed} never seen` : ""}`,
    );
    console.log(`  timer to webhook       ${spread(delays.exited)}`);
    console.log(`  decide, which fires    ${spread(decided)}`);
    console.log(`  storing one event      ${spread(stored)}`);
    console.log(`  the disk's sync        ${spread(syncs)}`);
  });
  receiver.close();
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

function* trials(count: number): Generator<string> {
  for (let index = 0; index < count; index++)
    yield JSON.stringify({ type: "track", event: "Trial Started", userId: `trial-${index}` });
}
