import fc from "fast-check";
import { expect, test } from "vitest";
import { engineRuns, seeded } from "../support/seeded.ts";
import { IS_EMBEDDED } from "../support/test-store.ts";
import { play } from "./firing-player.ts";
import { aggregateStory, eventfulStory, identityStory } from "./firing-stories.ts";

/**
 * `kinds` are the transitions that the stories must have had, so that the test cannot pass by doing nothing.
 * The few stories that a shared store has time for need only have the first two.
 */
async function expectAgreement(story, runs: number, kinds: string[]) {
  const seen: string[] = [];
  const property = fc.asyncProperty(story, async (told) => {
    seen.push(...(await play(told)));
  });
  await fc.assert(property, { ...seeded(engineRuns(runs, 2)), endOnFailure: true });
  expect([...new Set(seen)]).toEqual(expect.arrayContaining(IS_EMBEDDED ? kinds : kinds.slice(0, 2)));
  expect(seen.filter((kind) => kind === "open").length).toBeLessThan(seen.length / 10);
}

const WITHOUT_JOINS = ["event", "edits and history", "time"].flatMap((reason) => [
  `entered by ${reason}`,
  `exited by ${reason}`,
]);

test("live events and time fire, whatever history, edits, restores and crashes come with them", () =>
  expectAgreement(eventfulStory, 80, WITHOUT_JOINS));

test("joins fire by who made them, and losses and erasures fire nothing", () =>
  expectAgreement(identityStory, 96, [
    ...["entered by event", "exited by event", "entered by live links", "exited by live links"],
    ...["entered by losses", "exited by losses", "exited by history links"],
  ]));

test("many small updates of a few profiles fire the same, whatever the audiences aggregate", () =>
  expectAgreement(aggregateStory, 40, WITHOUT_JOINS));
