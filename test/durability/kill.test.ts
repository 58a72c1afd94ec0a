import { once } from "node:events";
import { request } from "node:http";
import { expect, test } from "vitest";
import { IS_FULL } from "../support/scale.ts";
import { runCli, startServer, tempFolder } from "../support/server.ts";
import { IS_EMBEDDED } from "../support/test-store.ts";

type Server = Awaited<ReturnType<typeof startServer>>;

const KILLS = IS_FULL ? 20 : 5;
const SENDERS = 12;
const MAX_BATCHES = 10_000;
/** Gives each busy person a tail of over 64 events. */
const BATCHES_FOR_ROLLUPS = 24;

const config = {
  // Every batch brings new devices, so that a lost link is not mended by a later event.
  identity: { types: [{ name: "user_id" }, { name: "anonymous_id", limit: MAX_BATCHES }] },
  attributes: {
    spend: { event: "Paid", aggregate: "sum", of: "properties.total" },
    spend_7d: { event: "Paid", aggregate: "sum", of: "properties.total", window: "7d" },
  },
};

/** Twelve events for one of four busy people, who get rolled up, and one for a person who never does. */
function batchNumbered(number: number) {
  const people = [...Array(12).fill(`busy-${number % 4}`), `quiet-${Math.floor(number / 20)}`];
  return people.map((userId, index) => ({
    type: "track",
    event: "Paid",
    messageId: `message-${number}-${index}`,
    userId,
    anonymousId: `${userId}-device-${number}`,
    properties: { total: number * 100 + index },
  }));
}

/** Senders that behave as SDKs do: a batch is sent again only if it got no answer. */
class Load {
  acknowledged: number[] = [];
  unanswered: number[] = [];
  #next = 0;

  /** Sends until the server goes away. `interrupt` runs once, when `quota` more batches are acknowledged. */
  async run(server: Server, quota: number, interrupt: () => Promise<void>) {
    const target = this.acknowledged.length + quota;
    let interrupted: Promise<void> | undefined;
    const sender = async () => {
      while (this.#next < MAX_BATCHES) {
        const number = this.unanswered.shift() ?? this.#next++;
        const response = await server.post("/v1/batch", { batch: batchNumbered(number) }).catch(() => {});
        if (!response) return this.unanswered.push(number);
        expect(response.status).toBe(200);
        if (this.acknowledged.push(number) === target) interrupted = interrupt();
        await response.arrayBuffer().catch(() => {});
      }
    };
    await Promise.all(Array.from({ length: SENDERS }, sender));
    expect(this.acknowledged.length).toBeGreaterThanOrEqual(target);
    await interrupted;
  }

  async sendNew(server: Server, batches: number) {
    for (let sent = 0; sent < batches; sent++) {
      await server.send(...batchNumbered(this.#next));
      this.acknowledged.push(this.#next++);
    }
  }

  async retry(server: Server) {
    for (const number of this.unanswered.splice(0)) {
      await server.send(...batchNumbered(number));
      this.acknowledged.push(number);
    }
  }
}

async function expectExactlyOnce(server: Server, batches: number[]) {
  const messages = batches.flatMap(batchNumbered);
  for (const userId of new Set(messages.map((message) => message.userId))) {
    const own = messages.filter((message) => message.userId === userId);
    const devices = [...new Set(own.map(({ anonymousId }) => anonymousId))].sort();
    const spend = own.reduce((sum, { properties }) => sum + properties.total, 0);

    const profile = await server.profile(`user_id:${userId}`);
    expect(profile, userId).toMatchObject({
      eventCount: own.length,
      attributes: { spend, spend_7d: spend },
      identifiers: [userId, ...devices].map((value) => ({ value, shared: false })),
    });
    const events = await server.events(`user_id:${userId}`);
    expect(events.map(({ id }) => id).sort()).toEqual(own.map(({ messageId }) => messageId).sort());
    // A link has two ends.
    expect((await server.profile(`anonymous_id:${devices.at(-1)}`))?.id).toBe(profile.id);
  }
}

/** On a shared store, a new server does no background work until the leases of the killed ones run out. */
async function untilRollingUp(server: Server, load: Load) {
  await load.sendNew(server, BATCHES_FOR_ROLLUPS);
  await expect
    .poll(async () => (await server.json("/status")).rollupSteps, { timeout: 60_000 })
    .toBeGreaterThan(0);
}

test(`after ${KILLS} kills under load, every acknowledged event is there once, with its links`, async () => {
  const cwd = tempFolder();
  const load = new Load();
  for (let round = 0; round < KILLS; round++) {
    const server = await startServer({ cwd, config });
    if (round % 5 === 4) await untilRollingUp(server, load);
    await load.run(server, 20 + ((round * 37) % 80), async () => {
      await server.stop("SIGKILL");
    });
    expect(server.child.signalCode).toBe("SIGKILL");
    expect(load.unanswered).toHaveLength(SENDERS);
  }

  const server = await startServer({ cwd });
  await load.retry(server);
  await expectExactlyOnce(server, load.acknowledged);
  await server.settled();
  await expectExactlyOnce(server, load.acknowledged);
});

test("SIGTERM under load exits with 0 and loses nothing that was acknowledged", async () => {
  const first = await startServer({ config });
  const load = new Load();
  await load.run(first, 100, async () => {
    await first.stop("SIGTERM");
  });
  expect((await first.exited).code).toBe(0);

  const second = await startServer({ cwd: first.cwd });
  await load.retry(second);
  await expectExactlyOnce(second, load.acknowledged);
});

test("SIGTERM lets a request that is under way finish", async () => {
  const first = await startServer({ config });
  // The server's "100 Continue" shows that it has begun on the request.
  const slow = request(`${first.url}/v1/batch`, { method: "POST", headers: { expect: "100-continue" } });
  await once(slow, "continue");

  const exited = first.stop("SIGTERM");
  const isListening = () => fetch(`${first.url}/health`).then(Boolean, () => false);
  await expect.poll(isListening, { timeout: 10_000 }).toBe(false);
  const [response] = await once(slow.end(JSON.stringify({ batch: batchNumbered(1) })), "response");
  expect(response.resume().statusCode).toBe(200);
  expect((await exited).code).toBe(0);

  await expectExactlyOnce(await startServer({ cwd: first.cwd }), [1]);
});

test.runIf(IS_EMBEDDED)(
  "a second server on the same folder is refused, and the first keeps working",
  async () => {
    const first = await startServer({ config });
    await first.send(...batchNumbered(1));

    const { code, stdout, stderr } = await runCli(["serve", "--port", "0"], { cwd: first.cwd });
    expect({ code, stdout }).toEqual({ code: 1, stdout: "" });
    expect(stderr.trim().split("\n")).toEqual([
      expect.stringMatching(/Another Backstitch server is using .*backstitch-data.*--data/),
    ]);

    await first.send(...batchNumbered(2));
    await expectExactlyOnce(first, [1, 2]);
    await first.stop("SIGKILL");
    await expectExactlyOnce(await startServer({ cwd: first.cwd }), [1, 2]);
  },
);
