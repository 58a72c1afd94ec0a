import fc from "fast-check";
import { expect, test } from "vitest";
import { type Store, StoreUnavailable } from "../../src/core/store.ts";
import { Reference } from "../reference/reference.ts";
import { Harness, realStore, rowsOf, withNamespace } from "../support/harness.ts";
import { MemoryStore } from "../support/memory-store.ts";
import { engineRuns, seeded } from "../support/seeded.ts";
import { IS_EMBEDDED, TEST_STORE } from "../support/test-store.ts";
import { config, message, pastInstant, pause, REFS, START } from "./stories.ts";

const weighted = (weight, record) => ({ weight, arbitrary: fc.record(record) });
const kind = fc.constant;

const step = fc.oneof(
  weighted(10, { kind: kind("send"), messages: fc.array(message, { minLength: 1, maxLength: 6 }) }),
  weighted(2, { kind: kind("repeat"), request: fc.nat() }),
  weighted(1, { kind: kind("repeat changed"), request: fc.nat(), changes: message }),
  weighted(4, { kind: kind("work") }),
  weighted(2, { kind: kind("read") }),
  weighted(1, { kind: kind("read at"), at: pastInstant }),
  weighted(2, { kind: kind("wait"), ms: pause }),
  weighted(1, { kind: kind("restart") }),
  weighted(1, { kind: kind("redefine"), config }),
  weighted(1, { kind: kind("drop rollups") }),
);
const story = fc.tuple(config, fc.array(step, { minLength: 10, maxLength: 50, size: "max" }));

async function expectAgreement(harness: Harness, reference: Reference, at?: number) {
  const expected = reference.lookUpAll(REFS, harness.now, at);
  expect(await Promise.all(REFS.map((ref) => harness.profile(ref, at)))).toEqual(expected);
  const known = expected.filter((profile) => profile !== undefined);
  expect(await Promise.all(known.map(({ id }) => harness.profile(id, at)))).toEqual(known);
}

async function play(store: Store, [firstConfig, steps]) {
  const harness = await Harness.start(firstConfig, store);
  harness.now = START;
  const reference = new Reference(withNamespace(firstConfig));
  const requests = [];
  let receivedAt = START;
  const send = async (batch) => {
    receivedAt = Math.max(receivedAt + 1, harness.now);
    requests.push(batch);
    reference.receive({ batch }, receivedAt);
    await harness.send(batch, receivedAt);
  };

  for (const step of steps) {
    const earlier = requests[step.request % requests.length] ?? [];
    if (step.kind === "send")
      await send(
        step.messages.map((each, index) => ({ ...each, messageId: `m${requests.length}-${index}` })),
      );
    if (step.kind === "repeat") await send(earlier.toReversed());
    if (step.kind === "repeat changed") {
      const { properties, timestamp, context } = step.changes;
      await send(earlier.map((each) => ({ ...each, properties, timestamp, context })));
    }
    if (step.kind === "work") await harness.engine.worker.step();
    if (step.kind === "read" || step.kind === "read at") await expectAgreement(harness, reference, step.at);
    if (step.kind === "wait") harness.now += step.ms;
    if (step.kind === "redefine") reference.config = withNamespace(step.config);
    if (step.kind === "restart" || step.kind === "redefine") {
      // On a shared store, only the clock orders the writes of two runs of a server.
      if (!IS_EMBEDDED) harness.now += 1;
      await harness.restart(reference.config);
    }
    if (step.kind === "drop rollups") {
      for (const { value, ...row } of await rowsOf(store, "rollups"))
        await store.compareAndSet({ table: "rollups", ...row }, value, undefined);
    }
  }

  await expectAgreement(harness, reference);
  await harness.settle();
  await expectAgreement(harness, reference);
  for (const ref of ["user_id:A", "anonymous_id:c"]) {
    const events = (await harness.events(ref, 7))?.map(({ id, type, event, time }) => ({
      id,
      type,
      event,
      time,
    }));
    expect(events).toEqual(reference.events(ref));
  }
  return (await rowsOf(store, "rollups")).length;
}

test.each([
  ...(IS_EMBEDDED ? [["in-memory", engineRuns(80), async () => new MemoryStore()]] : []),
  [TEST_STORE, engineRuns(15, 5), realStore],
])(
  "on the %s store, the engine agrees with the reference whatever happens in between",
  async (_, runs, open) => {
    let rollups = 0;
    const property = fc.asyncProperty(story, async (told) => {
      const store = await open();
      rollups += await play(store, told).finally(() => store.close());
    });
    await fc.assert(property, seeded(runs));
    expect(rollups).toBeGreaterThan(runs);
  },
);

/** Events with ids and times of their own, so that no order or batching of them may matter. */
const distinctEvents = fc
  .uniqueArray(message, { selector: ({ timestamp }) => timestamp, minLength: 10, maxLength: 50, size: "max" })
  .map((messages) => messages.map((each, index) => ({ ...each, messageId: `m${index}` })));

const deliveries = distinctEvents.chain((events) =>
  fc.tuple(
    fc.constant(events),
    fc.shuffledSubarray([...events, ...events], { minLength: events.length * 2 }),
  ),
);

function referenceAfter(settings, batch) {
  const reference = new Reference(withNamespace(settings));
  reference.receive({ batch }, START + 1);
  return reference;
}

test.runIf(IS_EMBEDDED)(
  "any order and batching, with repeats and failing writes, gives the same profiles",
  async () => {
    const fates = fc.infiniteStream(
      fc.constantFrom("lands", "lands", "lands", "lost", "torn", "unacknowledged"),
    );
    const sizes = fc.infiniteStream(fc.integer({ min: 1, max: 9 }));
    const tolerate = (error) => {
      if (!(error instanceof StoreUnavailable)) throw error;
      return false;
    };

    const property = fc.asyncProperty(
      config,
      deliveries,
      sizes,
      fates,
      async (settings, [events, shuffled], size, fate) => {
        const store = new MemoryStore();
        const harness = await Harness.start(settings, store);
        harness.now = START + 1;
        store.fate = () => fate.next().value;
        for (const waiting = [...shuffled]; waiting.length > 0; ) {
          const batch = waiting.splice(0, size.next().value);
          if (!(await harness.send(batch).catch(tolerate))) waiting.push(...batch);
          await harness.engine.worker.step().catch(tolerate);
        }
        await expectAgreement(harness, referenceAfter(settings, events));
        store.fate = () => "lands";
        await harness.settle();
        await expectAgreement(harness, referenceAfter(settings, events));
      },
    );
    await fc.assert(property, seeded(engineRuns(40)));
  },
);

test.runIf(IS_EMBEDDED)(
  "a read that races with rollups, and with the deletion of their old nodes, is right",
  async () => {
    const delays = fc.infiniteStream(fc.constantFrom(0, 0, 1, 2, 30));
    const property = fc.asyncProperty(config, distinctEvents, delays, async (settings, events, delay) => {
      const store = new MemoryStore();
      // The clock leaps so that old nodes are deleted at once; the windows are too long to notice.
      const windowless = Object.entries(settings.attributes).map(([name, each]) => [
        name,
        each.window ? { ...each, window: "999w" } : each,
      ]);
      const steady = { ...settings, attributes: Object.fromEntries(windowless) };
      const harness = await Harness.start(steady, store);
      harness.now = START + 1;
      for (const event of events) await harness.send([event]);
      const reference = referenceAfter(steady, events);

      store.delay = () => delay.next().value;
      const working = async () => {
        while ((await harness.engine.worker.backlog()) > 0) {
          await harness.engine.worker.step();
          harness.now += 10_000;
        }
      };
      const reading = async () => {
        for (let round = 0; round < 3; round++) await expectAgreement(harness, reference);
      };
      await Promise.all([working(), reading()]);
    });
    await fc.assert(property, seeded(engineRuns(20)));
  },
);
