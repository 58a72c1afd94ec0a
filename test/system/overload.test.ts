import { once } from "node:events";
import { readFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { startServer, tempFolder } from "../support/server.ts";

type Server = Awaited<ReturnType<typeof startServer>>;

const MB = 2 ** 20;
/** Well under the 1,200 MB of the large floods, with room for garbage that is not yet collected. */
const MAX_PEAK_MB = 750;
const EVENTS_EACH = 100;

/** 4 MB of events. They take their user from the batch's context, so one buffer serves every request. */
const EVENTS = Buffer.from(
  JSON.stringify(
    Array.from({ length: EVENTS_EACH }, (_, index) => ({
      type: "track",
      event: "Filled",
      messageId: `message-${index}`,
      properties: { filler: "x".repeat((4 * MB) / EVENTS_EACH) },
    })),
  ),
);
const bodyFrom = (device: string) => [`{"context":{"device":{"id":"${device}"}},"batch":`, EVENTS, "}"];

function slowDiskServer() {
  return startServer({
    wrapper: [
      // With -D the server is our own child, so its pid is known and signals reach it.
      ...["strace", "-D", "-f", "--seccomp-bpf", "-o", join(tempFolder(), "trace")],
      ...["-e", "trace=fdatasync", "-e", "inject=fdatasync:delay_enter=300ms"],
    ],
  });
}

/** Unlike `fetch`, this does not copy the body. */
async function post(server: Server, parts: (string | Buffer)[], headers = {}) {
  const sending = request(`${server.url}/v1/batch`, { method: "POST", headers });
  for (const part of parts) sending.write(part);
  const [[response]] = await Promise.all([once(sending, "response"), once(sending.end(), "finish")]);
  await once(response.resume(), "end");
  return { status: response.statusCode, retryAfter: response.headers["retry-after"] };
}

function peakMegabytes({ child }: Server) {
  const status = readFileSync(`/proc/${child.pid}/status`, "utf8");
  expect(readFileSync(`/proc/${child.pid}/cmdline`, "utf8").split("\0")[0]).toBe(process.execPath);
  return Number(/^VmHWM:\s+(\d+) kB/m.exec(status)?.[1]) / 1024;
}

async function expectToShedLoad(server: Server, send: (device: string) => ReturnType<typeof post>) {
  const devices = Array.from({ length: 300 }, (_, index) => `device-${index}`);
  const answers = await Promise.all(devices.map(async (device) => ({ device, ...(await send(device)) })));
  const refused = answers.filter(({ status }) => status === 429);

  expect(new Set(answers.map(({ status }) => status))).toEqual(new Set([200, 429]));
  for (const { retryAfter } of refused) expect(retryAfter).toMatch(/^[1-9]\d*$/);
  expect(peakMegabytes(server)).toBeLessThan(MAX_PEAK_MB);
  expect((await server.json("/status")).overloads).toBe(refused.length);

  // Afterwards there is room for several large requests at once again.
  const retried = refused.slice(0, 4).map(({ device }) => device);
  for (const { status } of await Promise.all(retried.map(send))) expect(status).toBe(200);

  await server.stop("SIGKILL");
  const restarted = await startServer({ cwd: server.cwd });
  for (const device of [
    ...answers.filter(({ status }) => status === 200).map(({ device }) => device),
    ...retried,
  ])
    expect((await restarted.profile(`device_id:${device}`))?.eventCount, device).toBe(EVENTS_EACH);
}

test("a flood of large requests on a slow disk is shed with 429, in bounded memory", async () => {
  const server = await slowDiskServer();
  await expectToShedLoad(server, (device) => post(server, bodyFrom(device)));
});

test("small requests that inflate to large ones count at their inflated size", async () => {
  const server = await slowDiskServer();
  // A gzip body may be several members in a row.
  const events = gzipSync(EVENTS);
  const zipped = (device: string) =>
    bodyFrom(device).map((part) => (part === EVENTS ? events : gzipSync(part)));
  await expectToShedLoad(server, (device) => post(server, zipped(device), { "content-encoding": "gzip" }));
});

// An event takes far more memory than its few bytes of JSON, so counting bytes alone does not bound these.
test.for([
  { kind: "good", event: { type: "page" }, requests: 36 },
  { kind: "bad", event: 0, requests: 80 },
])("a flood of tiny $kind events is handled in bounded memory", async ({ event, requests }) => {
  const server = await slowDiskServer();
  const batch = Array(50_000).fill(event);
  const answers = await Promise.all(
    Array.from({ length: requests }, (_, index) =>
      post(server, [JSON.stringify({ context: { device: { id: `device-${index}` } }, batch })]),
    ),
  );
  for (const { status } of answers) expect(status).toBeOneOf([200, 429]);
  expect(peakMegabytes(server)).toBeLessThan(MAX_PEAK_MB);
});

test("gzip bombs and 100 MB bodies, all at once, are refused in bounded memory", async () => {
  const server = await startServer();
  const spaces = Buffer.alloc(10 * MB, " ");
  const bomb = Array(100).fill(gzipSync(spaces));
  const answers = await Promise.all([
    ...Array.from({ length: 20 }, () => post(server, bomb, { "content-encoding": "gzip" })),
    ...Array.from({ length: 10 }, () => post(server, Array(10).fill(spaces))),
  ]);

  for (const { status } of answers) expect(status).toBeOneOf([413, 429]);
  expect(peakMegabytes(server)).toBeLessThan(MAX_PEAK_MB);
  expect((await post(server, bodyFrom("phone"))).status).toBe(200);
});

test("uploads that are abandoned give their room back", async () => {
  const server = await startServer();
  for (let abandoned = 0; abandoned < 30; abandoned++) {
    const sending = request(`${server.url}/v1/batch`, { method: "POST" }).on("error", () => {});
    await new Promise((resolve) => sending.write(EVENTS, resolve));
    sending.destroy();
  }
  await expect
    .poll(async () => (await post(server, bodyFrom("phone"))).status, { timeout: 10_000 })
    .toBe(200);
  expect((await server.profile("device_id:phone")).eventCount).toBe(EVENTS_EACH);
});

test("uploads that stall are turned away when others need their room", async () => {
  const server = await startServer();
  const statuses = [];
  for (let stalled = 0; stalled < 10; stalled++) {
    const sending = request(`${server.url}/v1/batch`, { method: "POST" }).on("error", () => {});
    sending.on("response", ({ statusCode }) => statuses.push(statusCode));
    await new Promise((resolve) => sending.write(EVENTS, resolve));
  }
  await expect
    .poll(async () => (await post(server, bodyFrom("phone"))).status, { timeout: 20_000 })
    .toBe(200);
  expect(new Set(statuses)).toEqual(new Set([429]));
});
