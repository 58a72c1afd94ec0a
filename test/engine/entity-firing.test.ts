import fc from "fast-check";
import { expect, test } from "vitest";
import { compileConfig } from "../../src/core/config/config.ts";
import { Reference } from "../reference/reference.ts";
import { withNamespace } from "../support/harness.ts";
import { engineRuns, seeded } from "../support/seeded.ts";
import { HOUR, Stage } from "../support/stage.ts";
import { followingShop, withEntityActions } from "./entity-stories.ts";
import { maybe } from "./stories.ts";

// Each round does something quiet, and then something live, while the background is stopped. The reference gives the
// three memberships of the specification: recorded before the round, the baseline in its middle, and current at its end.

const oneOf = fc.constantFrom;
const message = fc
  .tuple(
    oneOf("A", "A", "B", "C", undefined),
    oneOf("acme", "acme", "acme", "bolt", undefined),
    oneOf(
      { type: "track", event: "Order" },
      { type: "track", event: "Used" },
      { type: "track", event: "Used" },
      ...["pro", "free"].map((plan) => ({ type: "group", traits: { plan } })),
      ...["admin", null].map((role) => ({ type: "identify", traits: { role } })),
    ),
  )
  .map(([userId, groupId, what]) => ({ ...what, userId, context: { groupId } }));
const messages = fc.array(message, { minLength: 1, maxLength: 3 });
const quiet = fc.oneof(
  { weight: 3, arbitrary: fc.record({ history: messages }) },
  fc.record({ seats: oneOf(1, 2, 3) }),
  oneOf({ erase: "user_id:A" }, { erase: "user_id:C" }, { eraseEntity: "acme" }),
);
/** No sum of these waits comes within an hour of a window's edge. */
const hours = oneOf(14, 28, 70);
const round = fc.tuple(
  fc.oneof(
    { weight: 3, arbitrary: fc.record({ live: messages }) },
    { weight: 3, arbitrary: fc.tuple(quiet, maybe(messages, 3)).map(([each, live]) => ({ ...each, live })) },
    { weight: 2, arbitrary: fc.record({ hours, live: maybe(messages) }) },
    fc.record({ key: oneOf("context.groupId", '[context.groupId, "all"]', "ids.user_id") }),
  ),
  oneOf(false, false, false, true),
);

const QUIET_CAUSES = {
  history: "import",
  seats: "definition",
  key: "definition",
  erase: "identity",
  eraseEntity: "identity",
};

function membershipsIn(reference: Reference, now: number) {
  return new Set([
    ...reference
      .profiles(now)
      .flatMap(({ identifiers, audiences }) => audiences.map((name) => `${name} ${identifiers[0].value}`)),
    ...reference
      .entities(now)
      .flatMap(({ type, key, audiences }) => audiences.map((name) => `${type}.${name} ${key}`)),
  ]);
}

async function play(rounds) {
  const shop = { seats: 2, key: "context.groupId" };
  const configNow = () => compileConfig(withEntityActions(followingShop(shop)));
  const stage = await Stage.start(configNow());
  const reference = new Reference(withNamespace(followingShop(shop)));
  let [sent, firings] = [0, 0];
  const send = (some: object[], timestamp: number) => {
    const batch = some.map((each) => ({ ...each, timestamp, messageId: `m${sent++}` }));
    reference.receive({ batch }, stage.now + 1);
    return stage.receive(batch);
  };

  for (const [index, [round, restarts]] of rounds.entries()) {
    const cursor = await stage.engine.feed.cursorAt("latest");
    const recorded = membershipsIn(reference, stage.now++);
    if (round.history) await send(round.history, stage.now - 28 * HOUR);
    if (round.seats || round.key) {
      Object.assign(shop, round);
      reference.config = withNamespace(followingShop(shop));
      await stage.engine.reconfigure(configNow());
    }
    if (round.erase && (await stage.engine.erase(round.erase))) {
      reference.erase(round.erase, stage.now + 1);
      for (const each of recorded)
        if (each.endsWith(` ${round.erase.at(-1)}`) && !each.includes(".")) recorded.delete(each);
    }
    if (round.eraseEntity && (await stage.engine.eraseEntity({ type: "company", key: round.eraseEntity })))
      reference.eraseEntity("company", round.eraseEntity, stage.now + 1);
    stage.now += 2;
    const baseline = membershipsIn(reference, stage.now);
    stage.now += (round.hours ?? 0) * HOUR;
    if (round.live) await send(round.live, stage.now);
    stage.now += 15_000;
    if (restarts) await stage.reopen(configNow());
    await stage.settle();

    const current = membershipsIn(reference, stage.now);
    const quietCause = QUIET_CAUSES[Object.keys(round)[0]];
    const fired = stage.webhooks().map(({ type, user }) => `${type} ${user}`);
    const told = [];
    for await (const change of stage.engine.feed.read(cursor)) told.push(change);
    const expected = [];
    for (const each of [...recorded, ...current].filter((one) => recorded.has(one) !== current.has(one))) {
      const [audience, who] = each.split(" ");
      const type = current.has(each) ? "entered" : "exited";
      const action = `${type}__${audience.replace(".", "_")}`;
      const isLive = baseline.has(each) !== current.has(each);
      // An entity that is gone has no names for an action to read.
      if (audience.includes(".") && !reference.entity("company", who, stage.now)) continue;
      if (isLive) expected.push(`${action} ${who}`);
      if (isLive || quietCause !== "identity") expected.push(`${action}__backfill ${who}`);
      const id = reference.profile(`user_id:${who}`, stage.now)?.id;
      const change = told.findLast(
        (each) => each.audience === audience && (each.entity ? each.entity.key === who : each.profile === id),
      );
      const causes = isLive ? [round.live && "event", round.hours && "time"] : [quietCause];
      expect(causes, `Round ${index}: the cause of ${each}`).toContain(change?.cause ?? "none");
    }
    expect(fired.sort(), `Round ${index}`).toEqual(expected.sort());
    firings += fired.length;
  }
  return firings;
}

test("entities and their people fire for live events and time, and for nothing else", {
  timeout: 0,
}, async () => {
  let firings = 0;
  const property = fc.asyncProperty(
    fc.array(round, { minLength: 1, maxLength: 25, size: "max" }),
    async (rounds) => {
      firings += await play(rounds);
    },
  );
  await fc.assert(property, seeded(engineRuns(48, 3)));
  expect(firings).toBeGreaterThan(0);
});
