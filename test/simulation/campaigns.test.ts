import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { Conflict, Missing } from "../../src/engine/engine.ts";
import { segmentBatch } from "../../src/protocols/segment.ts";
import { pause } from "../../src/util/sleep.ts";
import { ListStandIn, syncOf } from "../support/list-stand-in.ts";
import { engineRuns, seeded } from "../support/seeded.ts";
import { decideOn } from "../support/test-engine.ts";
import { SETTLING_MS } from "./network.ts";
import { START } from "./scripts.ts";
import { inVirtualTime, keepVirtualTime, sending, World } from "./world.ts";

keepVirtualTime();

const CAP = 3;
const mail = { url: "http://127.0.0.1/mail", body: { to: { value: "user" } } };
const SETTINGS = {
  attributes: {
    orders: { event: "Order", aggregate: "count" },
    user: { aggregate: "last", of: "ids.user_id" },
  },
  audiences: { odd: "orders % 2 == 1" },
  policies: { marketing: { when: "consent.email != false", cap: { count: CAP } } },
  actions: {
    on_entry: { on: { entered: "odd" }, policy: "marketing", webhook: mail },
    on_order: { on: { event: "Order" }, policy: "marketing", webhook: mail },
    on_cart: { on: { event: "Cart" }, policy: "marketing", webhook: mail },
  },
  syncs: { list: syncOf("odd", { policy: "marketing", batch: 3 }) },
};
/** These log in, share addresses, and are merged and erased. */
const RESTLESS = ["a", "b", "c", "d", "e"];
/** These keep one identity, so that a cap is exact for them and a refusal is theirs alone. */
const STEADY = ["s0", "s1", "s2", "s3", "s4", "s5"];
const EMAILS = ["p@x.y", "q@x.y", "r@x.y", "t@x.y"];

async function play({ seed, faultRate }) {
  vi.setSystemTime(START);
  const world = new World(seed);
  const { below, pick, random } = world.weather;
  const list = new ListStandIn();
  const mails = new Map<string, string>();
  const refusedAt = new Map<string, number>();
  const tooLate: string[] = [];
  // An attempt begins with its check of the profile, which takes some trips to the store.
  const longestCheckMs = faultRate > 0 ? 6 * SETTLING_MS : 300;
  let isFlaky = true;
  const sendWebhook = async (target, id: string, text: string) => {
    const body = JSON.parse(text);
    const people = body.records ? body.records.map(({ email }) => email.split("@")[0]) : [body.to];
    if (target.url.pathname !== "/remove")
      tooLate.push(
        ...people.filter(
          (each) => Date.now() > (refusedAt.get(each) ?? Number.POSITIVE_INFINITY) + longestCheckMs,
        ),
      );
    await pause(below(200));
    if (isFlaky && random() < 0.5) return { error: "It is busy.", status: pick([429, 500, 503]) };
    if (body.records) list.answer(target, body);
    else mails.set(id, body.to);
    return isFlaky && random() < 0.2 ? { error: "The answer was lost." } : undefined;
  };
  const start = () => world.start(SETTINGS, { sendWebhook });
  let messages = 0;
  const message = (fields: object) => ({ type: "track", messageId: `m${messages++}`, ...fields });
  const mayRefuse = (work) =>
    world.insist((server) =>
      work(server.engine).catch((error) => {
        if (!(error instanceof Conflict || error instanceof Missing)) throw error;
      }),
    );
  const decide = (fields: object) => {
    const batch = [message(fields)];
    return world.insist(({ engine }) =>
      decideOn(
        engine,
        segmentBatch({ batch }, { receivedAt: engine.clock(), source: "default" }),
        engine.clock(),
      ),
    );
  };
  const send = (fields: object) => world.insist(sending([message(fields)]));
  const acts = [
    () => send({ event: "Order", userId: pick(RESTLESS) }),
    () => send({ event: "Order", anonymousId: pick(["k", "m"]) }),
    () =>
      send({
        type: "identify",
        userId: pick([...RESTLESS, undefined]),
        anonymousId: pick(["k", "m", "n"]),
        traits: { email: pick(EMAILS) },
      }),
    () => send({ type: "identify", userId: pick(RESTLESS), traits: { email: pick(EMAILS) } }),
    () => send({ event: "Order", userId: pick(STEADY) }),
    (userId = pick(STEADY)) => Promise.all([1, 2, 3].map(() => decide({ event: "Cart", userId }))),
    () =>
      mayRefuse((engine) =>
        engine.corrections.make("merge", [
          `user_id:${pick(RESTLESS.slice(0, 2))}`,
          `user_id:${pick(RESTLESS.slice(2))}`,
        ]),
      ),
    () => below(2) === 0 && mayRefuse((engine) => engine.erase(`user_id:${pick(RESTLESS)}`)),
    () =>
      world.insist(({ engine }) =>
        engine.consent.state(
          pick([`email:${pick(EMAILS)}`, `user_id:${pick(RESTLESS)}`]),
          "email",
          below(3) > 0,
        ),
      ),
  ];
  const live = async () => {
    for (let count = 0; count < 20; count++) await pause(below(1500)).then(() => pick(acts)());
  };
  const unsubscribe = async (user: string) => {
    await pause(below(10 * SETTLING_MS));
    await world.insist(({ engine }) => engine.consent.state(`email:${user}@x.y`, "email", false));
    refusedAt.set(user, Date.now());
  };
  const meddle = async () => {
    for (let crash = 0; crash < 3; crash++) {
      await pause(below(4 * SETTLING_MS));
      pick(world.servers).crash();
      await start();
    }
  };
  try {
    await Promise.all([1, 2, 3].map(start));
    for (const userId of STEADY) await send({ type: "identify", userId, traits: { email: `${userId}@x.y` } });
    world.weather.faultRate = faultRate;
    await Promise.all([live(), live(), live(), meddle(), ...STEADY.slice(0, 3).map(unsubscribe)]);
    world.weather.faultRate = 0;
    // Late writes land, and the follow-ups of those that were cut off fall due.
    await pause(20_000);
    isFlaky = false;
    await pause(45_000);
    const [{ engine }] = world.servers;
    await engine.syncs.retry(engine.config.syncs[0]);
    await engine.deliveries.retryAll({});
    await world.settle();
    while ((await engine.status()).deliveries.pending > 0) await pause(1000);

    const wanted = new Set<string>();
    for await (const page of engine.queries.profiles({ audience: "odd" }))
      for (const { traits, consent } of page)
        if (traits.email && consent.email !== false) wanted.add(traits.email);
    expect(list.list).toEqual([...wanted].sort());
    expect((await engine.syncs.list())[0]).toMatchObject({ sent: wanted.size, pending: 0 });
    expect(tooLate).toEqual([]);
    const counts = STEADY.map((user) => [...mails.values()].filter((to) => to === user).length);
    expect(Math.max(...counts)).toBeLessThanOrEqual(CAP);
    expect(world.bugs).toEqual([]);
    return {
      atCap: counts.filter((count) => count === CAP).length,
      removals: list.taken.filter((each) => each[0] === "-").length,
    };
  } finally {
    world.end();
  }
}

test("through crashes, merges, erasures and a flaky receiver, lists end right, refusals hold and caps are kept", {
  timeout: 0,
}, async () => {
  const seen = { atCap: 0, removals: 0 };
  let runs = 0;
  const property = fc.asyncProperty(fc.noBias(fc.integer({ min: 1 })), async (seed) => {
    const { atCap, removals } = await inVirtualTime(play({ seed, faultRate: runs++ % 2 === 0 ? 0.1 : 0 }));
    seen.atCap += atCap;
    seen.removals += removals;
  });
  await fc.assert(property, { ...seeded(engineRuns(24, 4)), endOnFailure: true });
  expect(Math.min(seen.atCap, seen.removals)).toBeGreaterThan(0);
});
