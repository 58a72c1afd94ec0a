import fc from "fast-check";
import { expect, test } from "vitest";
import { compileConfig } from "../../src/core/config/config.ts";
import { Reference } from "../reference/reference.ts";
import { Harness, withNamespace } from "../support/harness.ts";
import { track } from "../support/messages.ts";
import { SIGNING_SECRET } from "../support/receiver.ts";
import { engineRuns, seeded } from "../support/seeded.ts";
import { DAY, iso, MINUTE, Stage } from "../support/stage.ts";

const webhook = { url: "http://127.0.0.1/", secret: SIGNING_SECRET };
const SETTINGS = {
  consent: { from_sdks: ["ads"] },
  attributes: { orders: { event: "Order", aggregate: "count" } },
  audiences: {
    buyer: "orders > 0",
    reachable: "buyer && consent.email == true",
    tracked: "consent.ads == true",
  },
};
const ACTIONS = {
  opted_in: { on: { entered: "reachable" }, webhook },
  opted_out: { on: { exited: "reachable" }, webhook },
};
const choosing = (categoryPreferences: object) => ({ context: { consent: { categoryPreferences } } });
const identify = (userId: string, email: string) => ({ type: "identify", userId, traits: { email } });

async function start(more = {}) {
  const stage = await Stage.start(compileConfig({ ...SETTINGS, actions: ACTIONS, ...more }));
  const state = async (identifier: string, purpose: string, isGranted: boolean) => {
    await stage.wait(MINUTE);
    await stage.engine.consent.state(identifier, purpose, isGranted);
    await stage.settle();
  };
  const consentOf = async (userId: string) => (await stage.profile(userId))?.consent;
  const fired = () =>
    stage
      .webhooks()
      .map(({ type, user }) => `${type} ${user}`)
      .sort();
  return { stage, state, consentOf, fired };
}

test("a tracker grants only the listed purposes, refuses any, and never lifts a refusal sent to the API", async () => {
  const { stage, state, consentOf } = await start();
  await stage.send({ ...track("a", "Seen"), ...choosing({ Ads: true, email: true, sms: false }) });
  expect(await consentOf("a")).toEqual({ ads: true, sms: false });
  await state("user_id:a", "ads", false);
  await stage.send({ ...track("a", "Seen"), ...choosing({ ads: true }) });
  expect(await consentOf("a")).toEqual({ ads: false, sms: false });
  await state("user_id:a", "ads", true);
  expect(await consentOf("a")).toEqual({ ads: true, sms: false });
  await stage.send({ ...track("a", "Seen"), ...choosing({ ads: false }) });
  expect(await consentOf("a")).toEqual({ ads: false, sms: false });
});

test("a statement makes no profile and counts in no figure, and holds once the first event comes", async () => {
  const { stage, state, fired } = await start();
  await state("user_id:a", "email", true);
  expect(await stage.profile("a")).toBeUndefined();
  await stage.send(track("a", "Order"));
  expect(await stage.profile("a")).toMatchObject({ eventCount: 1, consent: { email: true } });
  expect(fired()).toEqual(["opted_in a"]);
});

test("an unsubscribe by a shared address reaches both accounts and fires their exits, and a grant reaches neither", async () => {
  const { stage, state, consentOf, fired } = await start();
  for (const user of ["a", "b"]) await stage.send(identify(user, "home@example.com"), track(user, "Order"));
  await state("email:home@example.com", "email", true);
  expect([await consentOf("a"), fired()]).toEqual([{}, []]);
  for (const user of ["a", "b"]) await state(`user_id:${user}`, "email", true);
  expect(fired()).toEqual(["opted_in a", "opted_in b"]);
  await state("email:home@example.com", "email", false);
  expect([await consentOf("a"), await consentOf("b")]).toEqual([{ email: false }, { email: false }]);
  expect(fired()).toEqual(["opted_out a", "opted_out b"]);

  await stage.engine.erase("user_id:a");
  await stage.wait(MINUTE);
  await stage.wait(MINUTE);
  expect(await consentOf("b")).toEqual({ email: false });
});

test("a refusal counts through a link that is far past the limit", async () => {
  const { stage, state, consentOf } = await start();
  await stage.send(
    ...Array.from({ length: 80 }, (_, index) => ({
      ...identify("a", `${index}@example.com`),
      timestamp: iso(stage.now - 1000 + index),
    })),
  );
  await state("email:79@example.com", "email", false);
  expect(await consentOf("a")).toEqual({ email: false });
});

test("a tracker's refusal outlives the retention of its event, and of the whole profile", async () => {
  const { stage, state, consentOf } = await start({ retention: "2d" });
  await state("user_id:a", "email", true);
  await stage.send({ ...track("a", "Order"), ...choosing({ email: false }) });
  for (let day = 0; day < 10; day++) await stage.wait(DAY / 2);
  expect(await stage.profile("a")).toBeUndefined();
  await stage.send(track("a", "Order"));
  expect(await consentOf("a")).toEqual({ email: false });
});

test("an audience that begins to read consent fires nothing for the statements that were there", async () => {
  const { stage, state, fired } = await start({ audiences: { buyer: "orders > 0", reachable: "false" } });
  await stage.send(track("a", "Order"));
  await state("user_id:a", "email", true);
  await stage.restart(compileConfig({ ...SETTINGS, actions: ACTIONS }));
  expect([(await stage.engine.lists.members("reachable", { limit: 9 })).items.length, fired()]).toEqual([
    1,
    [],
  ]);
});

const [USERS, EMAILS, COOKIES] = [
  ["a", "b", "c"],
  ["e@x.y", "f@x.y"],
  ["k", "m"],
];
const REFS = [
  ...USERS.map((id) => `user_id:${id}`),
  ...EMAILS.map((id) => `email:${id}`),
  ...COOKIES.map((id) => `anonymous_id:${id}`),
];
const maybe = (values: string[]) => fc.option(fc.constantFrom(...values), { nil: undefined, freq: 2 });
const purpose = fc.constantFrom("ads", "email");
const step = fc.oneof(
  {
    weight: 6,
    arbitrary: fc.record({
      userId: maybe(USERS),
      email: maybe(EMAILS),
      cookie: fc.constantFrom(...COOKIES),
      choices: fc.dictionary(purpose, fc.boolean()),
      age: fc.constantFrom(0, 0, 5 * MINUTE),
    }),
  },
  { weight: 4, arbitrary: fc.record({ ref: fc.constantFrom(...REFS), purpose, isGranted: fc.boolean() }) },
  { weight: 1, arbitrary: fc.record({ erased: fc.constantFrom(...USERS) }) },
  { weight: 2, arbitrary: fc.constant({ settles: true }) },
);

test("consent is the reference's, and so are the lists that read it", async () => {
  const settings = { ...SETTINGS, audiences: { mail: "consent.email == true", ads: "consent.ads != false" } };
  const property = fc.asyncProperty(fc.array(step, { minLength: 10, maxLength: 30 }), async (steps) => {
    const harness = await Harness.start(settings);
    const reference = new Reference(withNamespace({ consent: SETTINGS.consent }));
    const settle = async () => {
      harness.now += MINUTE;
      await harness.settle();
    };
    for (const [index, each] of steps.entries()) {
      harness.now += MINUTE + 1;
      if (each.cookie) {
        const { userId, email, cookie, choices, age } = each;
        const message = {
          type: "identify",
          messageId: `m${index}`,
          userId,
          anonymousId: cookie,
          traits: { email },
          timestamp: iso(harness.now - age),
          ...choosing(choices),
        };
        await harness.send([message]);
        reference.receive({ batch: [message] }, harness.now);
      } else if (each.ref) {
        await harness.engine.consent.state(each.ref, each.purpose, each.isGranted);
        reference.state(each.ref, each.purpose, each.isGranted, harness.now);
      } else if (each.erased) {
        await harness.engine.erase(`user_id:${each.erased}`);
        reference.erase(`user_id:${each.erased}`, harness.now + 1);
        await settle();
      } else await settle();
    }
    for (const ref of REFS)
      expect((await harness.profile(ref))?.consent, ref).toEqual(
        reference.profile(ref, harness.now)?.consent,
      );
    await settle();
    const expected = (holds) =>
      reference
        .profiles(harness.now)
        .filter(({ consent }) => holds(consent))
        .map(({ id }) => id);
    const members = async (name: string) =>
      (await harness.engine.lists.members(name, { limit: 99 })).items.map(({ id }) => id);
    expect(await members("mail")).toEqual(expected(({ email }) => email === true));
    expect(await members("ads")).toEqual(expected(({ ads }) => ads !== false));
  });
  await fc.assert(property, { ...seeded(engineRuns(240, 2)), endOnFailure: true });
});

test("refusals of a thousand other purposes do not lift a refusal", async () => {
  const { stage, state, consentOf } = await start();
  await state("user_id:a", "email", true);
  await stage.wait(MINUTE);
  await stage.send({ ...track("a", "Seen"), ...choosing({ email: false }) });
  for (let event = 0; event < 11; event++) {
    const junk = Array.from({ length: 100 }, (_, index) => [`p${event}_${index}`, false]);
    await stage.send({ ...track("a", "Seen"), ...choosing(Object.fromEntries(junk)) });
  }
  expect((await consentOf("a")).email).toBe(false);
  await state("user_id:a", "email", true);
  expect((await consentOf("a")).email).toBe(true);
});

test("a refusal in a shared address's history counts for its users, and fires nothing", async () => {
  const audiences = { reachable: "orders > 0 && consent.email != false" };
  const { stage, consentOf, fired } = await start({ audiences });
  await stage.send(identify("a", "s@x.y"), identify("b", "s@x.y"), track("a", "Order"));
  fired();
  const old = { type: "identify", traits: { email: "s@x.y" }, timestamp: iso(stage.now - 10 * DAY) };
  await stage.send({ ...old, ...choosing({ email: false }) });
  expect([await consentOf("a"), fired()]).toEqual([{ email: false }, []]);
});

test("a browser's own view counts a refusal that was sent to the API", async () => {
  const { stage, state } = await start();
  await state("user_id:a", "ads", false);
  await stage.send({ ...track("a", "Seen"), ...choosing({ ads: true }) });
  expect((await stage.engine.ownView({ account: "user_id:a" })).consent).toEqual({ ads: false });
});

test("a grant just after an erasure outlives the erasure's second purge", async () => {
  const { stage, consentOf } = await start();
  await stage.send(track("a", "Order"));
  await stage.engine.erase("user_id:a");
  await stage.engine.consent.state("user_id:a", "email", true);
  await stage.wait(DAY);
  await stage.send(track("a", "Order"));
  expect(await consentOf("a")).toEqual({ email: true });
});
