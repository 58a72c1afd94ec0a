import fc from "fast-check";
import { expect, test } from "vitest";
import { Reference } from "../../test/reference/reference.ts";
import { seeded } from "../../test/support/seeded.ts";
import { compileConfig } from "./config/config.ts";
import { emptyResult } from "./measure.ts";
import { RunningMeasure } from "./running-measure.ts";
import { sortKeyOf } from "./sort-key.ts";

const NOW = Date.parse("2026-03-11T12:00:00Z");
const HOUR = 3_600_000;
const of = "properties.value";

const aggregate = fc.constantFrom(
  ...["count", "sessions"].map((name) => ({ aggregate: name })),
  ...["sum", "avg", "min", "max", "first", "last", "distinct", "list", "top"].map((name) => ({
    aggregate: name,
    of,
  })),
  { aggregate: "tally", of, by: "event" },
  { aggregate: "funnel", within: "5h", steps: [{ event: "A" }, { event: "B" }, { event: "A" }] },
);
const option = fc.constantFrom(
  {},
  { window: "9h" },
  { window: "previous day" },
  { since: "C" },
  { since: "C", window: "1d" },
);
const events = fc.array(
  fc.record({ event: fc.constantFrom("A", "A", "B", "B", "C"), value: fc.nat(4), hoursAgo: fc.nat(40) }),
  { maxLength: 12 },
);

test("a measure that takes events in place agrees with the reference, or says that it cannot", () => {
  const outcomes = { added: 0, refused: 0 };
  const property = fc.property(aggregate, option, events, fc.boolean(), (own, more, sent, isInOrder) => {
    const settings = {
      identity: { namespace: "3b1f8c1e-6a57-4d0b-9a43-0c6f3f5d2e71" },
      attributes: { x: { ...own, ...more } },
    };
    const measure = compileConfig(settings).definitions.measures.at(-1);
    const running = new RunningMeasure(measure, emptyResult(measure), "");
    const reference = new Reference(settings);
    let lastSeen = 0;
    for (const [index, { event, value, hoursAgo }] of (isInOrder
      ? sent.toSorted((a, b) => b.hoursAgo - a.hoursAgo)
      : sent
    ).entries()) {
      const [id, time, properties] = [`m${index}`, NOW - hoursAgo * HOUR - 100 + index, { value }];
      if (
        !running.add(
          { id, type: "track", event, time, properties },
          sortKeyOf(time, 0, id, ""),
          NOW,
          lastSeen,
        )
      ) {
        expect(isInOrder).toBe(false);
        outcomes.refused++;
        return;
      }
      outcomes.added++;
      lastSeen = Math.max(lastSeen, time);
      reference.receive(
        { batch: [{ type: "track", userId: "u", messageId: id, event, properties, timestamp: time }] },
        NOW,
      );
      for (const now of [NOW, Math.min(running.changesAt - 1, NOW + 11 * HOUR)])
        expect(running.value).toEqual(reference.profile("user_id:u", now).attributes.x);
    }
  });
  fc.assert(property, seeded(150));
  expect(Math.min(outcomes.added, outcomes.refused)).toBeGreaterThan(5);
});
