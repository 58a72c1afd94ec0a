import fc from "fast-check";
import { expect, test } from "vitest";
import { Conflict, Missing } from "../../src/engine/identity/corrections.ts";
import { AmbiguousErasure } from "../../src/engine/removal/erasure-plan.ts";
import { Reference } from "../reference/reference.ts";
import { Harness, withNamespace } from "../support/harness.ts";
import { expectTrueLists } from "../support/memberships.ts";
import { engineRuns, seeded } from "../support/seeded.ts";
import { IS_EMBEDDED } from "../support/test-store.ts";
import { linking, tangledConfig } from "./stories.ts";

const numbered = (prefix: string, count: number) =>
  Array.from({ length: count }, (_, number) => prefix + number);
const STRONG = [...numbered("user_id:u", 14), ...numbered("email:e", 3)];
const REFS = [...STRONG, ...numbered("anonymous_id:c", 7), ...numbered("device_id:d", 4)];

const weighted = (weight, record) => ({ weight, arbitrary: fc.record(record) });
const kind = fc.constant;
const pairOf = (refs: string[]) => fc.uniqueArray(fc.constantFrom(...refs), { minLength: 2, maxLength: 2 });

const step = fc.oneof(
  weighted(8, { kind: kind("send"), messages: fc.array(linking, { minLength: 1, maxLength: 6 }) }),
  weighted(2, { kind: kind("replay"), pick: fc.nat() }),
  weighted(4, { kind: kind("merge"), pair: pairOf(STRONG) }),
  weighted(3, { kind: kind("unlink"), pick: fc.nat() }),
  weighted(2, { kind: kind("undo"), correction: fc.constantFrom("merge", "unlink"), pick: fc.nat() }),
  weighted(1, { kind: kind("erase"), ref: fc.constantFrom(...REFS) }),
  weighted(2, { kind: kind("work") }),
  weighted(2, { kind: kind("check") }),
  weighted(1, { kind: kind("restart") }),
);

test("merges, unlinks, their undoing and erasures give the reference's profiles and lists", async () => {
  const done = new Set();
  const story = fc.array(step, { minLength: 15, maxLength: 40, size: "max" });
  const property = fc.asyncProperty(tangledConfig, story, async (settings, steps) => {
    const harness = await Harness.start(settings);
    const reference = new Reference(withNamespace(settings));
    const batches = [];
    const send = async (batch) => {
      reference.receive({ batch }, harness.now);
      await harness.send(batch);
    };
    const expectReads = async () =>
      expect(await Promise.all(REFS.map((ref) => harness.profile(ref)))).toEqual(
        reference.lookUpAll(REFS, harness.now),
      );
    const check = async () => {
      harness.now += 2000;
      await harness.settle();
      await expectReads();
      await expectTrueLists(harness.engine, reference.profiles(harness.now));
    };
    const make = async (correction, pair) => {
      const refusal = await harness.engine.corrections.make(correction, pair).catch((error) => error);
      if (refusal instanceof Missing) return;
      if (correction === "merge")
        expect(refusal).toEqual(reference.wouldJoin(pair) ? undefined : expect.any(Conflict));
      if (!refusal) reference.corrections[correction].push(pair.toSorted());
      done.add(refusal ? "refused" : correction);
    };

    for (const [number, step] of steps.entries()) {
      harness.now += 10;
      const { corrections } = reference;
      if (step.kind === "send") {
        batches.push(
          step.messages.map((each, index) => ({
            ...each,
            messageId: `m${number}-${index}`,
            // Some are dated back, so that links are not made in the order of their times.
            timestamp: harness.now - ((number * 7 + index * 3) % 4) * 15,
          })),
        );
        await send(batches.at(-1));
      }
      if (step.kind === "replay") await send(batches[step.pick % batches.length] ?? []);
      if (step.kind === "merge") await make("merge", step.pair);
      if (step.kind === "unlink") {
        const logins = batches.flat().filter(({ userId }) => userId);
        const pairs = [
          ...corrections.merge,
          ...logins.map((each) => [`user_id:${each.userId}`, `anonymous_id:${each.anonymousId}`]),
        ];
        if (pairs.length > 0) await make("unlink", pairs[step.pick % pairs.length]);
      }
      if (step.kind === "undo" && corrections[step.correction].length > 0) {
        const pair = corrections[step.correction][step.pick % corrections[step.correction].length];
        await harness.engine.corrections.undo(step.correction, pair);
        corrections[step.correction] = corrections[step.correction].filter(
          (each) => String(each) !== String(pair),
        );
        done.add("undo");
      }
      if (step.kind === "erase") {
        const id = await harness.engine.erase(step.ref).catch((error) => error);
        const profile = reference.profile(step.ref, harness.now);
        if (id instanceof AmbiguousErasure) {
          // An account is always one person's, and so is a device that has events of its own.
          expect(step.ref).toMatch(profile ? /^email:/ : /^(?!user_id:)/);
          expect(id.profiles).toEqual(id.profiles.map((each) => reference.profile(each.id, harness.now)));
        } else {
          expect(id).toBe(profile?.id);
          reference.erase(step.ref, harness.now + 1);
          if (id) done.add("erase");
        }
      }
      if (["merge", "unlink", "undo", "erase"].includes(step.kind)) await expectReads();
      if (step.kind === "work") await harness.engine.worker.step();
      if (step.kind === "check") await check();
      if (step.kind === "restart") await harness.restart(settings);
    }
    await check();
  });
  await fc.assert(property, seeded(engineRuns(40, 3)));
  expect([...done]).toEqual(
    expect.arrayContaining(IS_EMBEDDED ? ["merge", "refused", "unlink", "undo", "erase"] : ["unlink"]),
  );
});

test("a merge survives a tangle", async () => {
  const harness = await Harness.start({
    identity: {
      types: [{ name: "user_id" }, { name: "crm_id", kind: "account", limit: 500, from: "properties.crm" }],
    },
  });
  await harness.send([
    ...numbered("k", 120).map((crm) => ({ type: "page", userId: "A", properties: { crm } })),
    { type: "page", userId: "B" },
  ]);
  await harness.engine.corrections.make("merge", ["user_id:A", "user_id:B"]);
  const profile = await harness.profile("user_id:B");
  expect([profile?.eventCount, profile?.identifiers.map(({ value }) => value)]).toEqual([121, ["A", "B"]]);
});
