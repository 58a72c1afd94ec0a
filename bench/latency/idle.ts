import assert from "node:assert/strict";
import { once } from "node:events";
import { get, type IncomingMessage } from "node:http";
import { setTimeout } from "node:timers/promises";
import { SECRET_KEY } from "../connection.ts";
import type { Subject } from "../subject.ts";
import type { Figures } from "./disturbance.ts";

const STREAMS = 100;
/** In the 20 s after its last work, V8 shrinks the heap with a few full collections. They do not recur, so they are not timed. */
const SHRINKING_MS = 25_000;
/** Time for the server to finish what it was last asked, such as compiling the code that it ran. */
const SETTLING_MS = 1000;

export async function idleFigures(server: Subject, seconds: number): Promise<Figures> {
  await setTimeout(SHRINKING_MS);
  const alone = await percentOfCore(server, seconds);
  const streams = await Promise.all(Array.from({ length: STREAMS }, () => openFeed(server)));
  const followed = await percentOfCore(server, seconds);
  assert(
    streams.every(({ destroyed }) => !destroyed),
    "The server closed a feed stream",
  );
  for (const stream of streams) stream.destroy();
  return {
    "CPU with no streams, % of a core": alone,
    [`CPU with ${STREAMS} feed streams, % of a core`]: followed,
  };
}

async function percentOfCore(server: Subject, seconds: number): Promise<number> {
  await setTimeout(SETTLING_MS);
  const before = server.cpuSeconds();
  await setTimeout(seconds * 1000);
  return ((server.cpuSeconds() - before) / seconds) * 100;
}

async function openFeed({ port }: Subject): Promise<IncomingMessage> {
  const headers = { Authorization: `Bearer ${SECRET_KEY}`, Accept: "text/event-stream" };
  const request = get({ host: "127.0.0.1", port, path: "/api/changes?cursor=latest", headers, agent: false });
  const [response] = (await once(request, "response")) as [IncomingMessage];
  assert.equal(response.statusCode, 200);
  return response.resume();
}
