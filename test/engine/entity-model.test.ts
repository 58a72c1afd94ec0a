import fc from "fast-check";
import { expect, test } from "vitest";
import { compileConfig } from "../../src/core/config/config.ts";
import { TABLES } from "../../src/core/store.ts";
import { AmbiguousErasure } from "../../src/engine/engine.ts";
import { Reference } from "../reference/reference.ts";
import { expectTrueEntities } from "../support/entities.ts";
import { rowsOf, withNamespace } from "../support/harness.ts";
import { expectTrueLists, feedKeeper } from "../support/memberships.ts";
import { restoredCopyOf } from "../support/restored-copy.ts";
import { engineRuns, seeded } from "../support/seeded.ts";
import { DAY, MINUTE, Stage } from "../support/stage.ts";
import { entities, KEYS, message, settingsWith, undated } from "./entity-stories.ts";
import { pastInstant, REFS, START } from "./stories.ts";

const weighted = (weight, kind, fields = {}) => ({
  weight,
  arbitrary: fc.record({ kind: fc.constant(kind), ...fields }),
});
const oneOf = fc.constantFrom;
const some = (each) => fc.array(each, { minLength: 1, maxLength: 6 });

const COMMON_STEPS = [
  weighted(6, "send", { messages: some(message) }),
  weighted(6, "send", { messages: some(undated) }),
  weighted(2, "repeat", { request: fc.nat() }),
  weighted(1, "repeat", { request: fc.nat(), total: oneOf(1, 500) }),
  weighted(3, "work"),
  weighted(2, "settle"),
  weighted(1, "read"),
  weighted(1, "read at", { at: pastInstant }),
  weighted(2, "wait", { ms: oneOf(1, 30 * MINUTE, 3 * 60 * MINUTE, DAY, 6 * DAY) }),
  weighted(1, "restart"),
  weighted(1, "erase", { ref: oneOf("user_id:A", "user_id:B", "anonymous_id:c") }),
  weighted(1, "erase entity", { name: oneOf(["company", "acme"], ["company", "bolt"], ["product", "a"]) }),
];
const redefining = weighted(2, "redefine", { entities, isReload: fc.boolean() });
const ignoring = weighted(1, "ignore", { ignore: oneOf([], ["bolt"], ["ACME", "42"], ["B"]) });
const restoring = weighted(1, "restore");

const storyOf = (steps) =>
  fc.record({ entities, steps: fc.array(fc.oneof(...steps), { minLength: 8, maxLength: 35, size: "max" }) });

async function play({ entities, steps }, more: object = {}) {
  let settings = withNamespace(settingsWith(entities, more));
  let stage = await Stage.start(compileConfig(settings), undefined, START);
  const reference = new Reference(settings);
  const requests = [];
  let readFeed = feedKeeper();

  const send = async (batch) => {
    requests.push(batch);
    reference.receive({ batch }, stage.now + 1);
    await stage.receive(batch);
  };
  const expectReads = async (at?: number) => {
    const { engine, now } = stage;
    await expectTrueEntities(engine, reference, KEYS, now, at);
    expect(await Promise.all(REFS.map((ref) => engine.profiles.read(ref, at)))).toEqual(
      reference.lookUpAll(REFS, now, at),
    );
  };
  const expectAll = async () => {
    await stage.wait(15_000);
    await expectReads();
    await expectTrueLists(
      stage.engine,
      reference.profiles(stage.now),
      reference.entities(stage.now),
      readFeed,
    );
  };
  const enact = async (next, isReload: boolean) => {
    reference.config = settings = next;
    stage.now++;
    await (isReload ? stage.engine.reconfigure(compileConfig(next)) : stage.reopen(compileConfig(next)));
  };

  for (const step of steps) {
    if (step.kind === "send")
      await send(
        step.messages.map((each, index) => ({
          timestamp: stage.now,
          messageId: `m${requests.length}-${index}`,
          ...each,
          // The reference never removes a profile, so it would keep the links that retention deletes.
          ...(settings.retention && each.userId && { anonymousId: undefined }),
          ...(settings.retention && { context: { groupId: each.context.groupId } }),
          ...(settings.retention && each.type === "identify" && { traits: {} }),
        })),
      );
    if (step.kind === "repeat")
      await send(
        (requests[step.request % requests.length] ?? [])
          .toReversed()
          // A purged event's id is forgotten, so a repeat of it could not be told from a first copy.
          .map((each) =>
            step.total && each.timestamp >= stage.engine.config.retention.keptFrom(stage.now)
              ? { ...each, properties: { ...each.properties, total: step.total } }
              : each,
          ),
      );
    if (step.kind === "work") await stage.engine.worker.step();
    if (step.kind === "settle") await expectAll();
    // Which of an expired event's traits a past read sees depends on whether it has been purged yet.
    if (step.kind === "read" || (step.kind === "read at" && !settings.retention)) await expectReads(step.at);
    if (step.kind === "wait") {
      await readFeed(stage.engine);
      stage.now += step.ms;
    }
    if (step.kind === "restart") await enact(settings, false);
    if (step.kind === "restore") {
      [stage, readFeed] = [await restoredCopyOf(stage), feedKeeper()];
      await expectAll();
    }
    // The reference would lose the traits of an event that moves from an ignored sender to an erased one.
    if (step.kind === "ignore" && !(step.ignore.includes("B") && reference.contents().erasedAt.size > 0)) {
      // A sender stays ignored, since the events that come meanwhile lose that identifier for good.
      const senders = settings.identity.ignore?.filter((value) => value === "B").slice(0, 1) ?? [];
      await enact(withNamespace({ ...settings, identity: { ignore: [...senders, ...step.ignore] } }), false);
    }
    if (step.kind === "redefine") {
      await enact({ ...settings, ...settingsWith(step.entities) }, step.isReload);
      await expectAll();
    }
    if (step.kind === "erase" || step.kind === "erase entity") {
      stage.now++;
      const [type, key] = step.name ?? [];
      if (type && (await stage.engine.eraseEntity({ type, key })))
        reference.eraseEntity(type, key, stage.now + 1);
      // An identifier that several people share cannot be erased by itself.
      if (step.ref && (await stage.engine.erase(step.ref).catch(unlessAmbiguous)))
        reference.erase(step.ref, stage.now + 1);
      stage.now++;
      await expectReads();
    }
  }
  await expectReads();
  await expectAll();
  const rollups = (await rowsOf(stage.store, "rollups")).length;
  await expectNothingLeftAfterErasing(stage);
  return rollups;
}

async function expectNothingLeftAfterErasing(stage: Stage) {
  const { engine, store } = stage;
  for (const ref of [...REFS, "device_id:e"]) await engine.erase(ref).catch(unlessAmbiguous);
  for (const [type, keys] of Object.entries(KEYS))
    for (const key of keys) await engine.eraseEntity({ type, key });
  await stage.wait(MINUTE);
  // What has expired is purged only once the clock has been confirmed.
  for (let turn = 0; turn < 6 && engine.config.retention.lengthMs; turn++) await stage.wait(DAY / 2);
  // An event whose sender is ignored is in no profile, so it cannot be erased.
  if (engine.config.identity.ignored.length > 0) return;
  for (const table of ["events", "members", "nodes", "seen"])
    expect(await rowsOf(store, table), table).toEqual([]);
  const rows = await Promise.all(
    TABLES.filter((table) => !["meta", "rejected"].includes(table)).map((table) => rowsOf(store, table)),
  );
  expect(rows.flat().filter(({ value }) => /\b(acme|bolt)/.test(value))).toEqual([]);
}

function unlessAmbiguous(error: unknown) {
  if (!(error instanceof AmbiguousErasure)) throw error;
}

test.each([
  ["nothing is redefined", [...COMMON_STEPS, restoring], {}],
  ["types are added, rekeyed and removed", [...COMMON_STEPS, redefining, restoring], {}],
  ["keys are ignored", [...COMMON_STEPS, ignoring], {}],
  ["events expire", [...COMMON_STEPS, restoring], { retention: "5d" }],
])("entities and their people agree with the reference while %s", async (_, steps, more) => {
  let rollups = 0;
  const property = fc.asyncProperty(storyOf(steps), async (story) => {
    rollups += await play(story, more);
  });
  await fc.assert(property, seeded(engineRuns(16, 2)));
  expect(rollups).toBeGreaterThan(0);
});
