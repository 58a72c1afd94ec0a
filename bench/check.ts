// Checks the profiles after a load, so that a fast run with wrong answers fails.
import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";
import { pathOf } from "./requests.ts";
import type { Subject } from "./subject.ts";
import type { Traffic, Visitor } from "./traffic.ts";

const COUNTED_PROFILES = 1000;

interface Profile {
  eventCount: number;
  attributes: { spend: number };
}

interface Reference {
  receive(body: { batch: unknown[] }, receivedAt: number): void;
  lookUpAll(refs: string[], now: number): Profile[];
}

/** The tests' naive model, which `npm run bench` bundles. */
const { Reference }: { Reference: new (config: object) => Reference } = await import(
  pathToFileURL("build/bench/reference.js").href
);

/**
 * Checks the counts and spend of a large sample. For Backstitch, it also compares a few whole profiles with the
 * reference.
 */
export async function checkSample(
  server: Subject,
  traffic: Traffic,
  asStored = (message: object): object => message,
): Promise<void> {
  const sample = Array.from({ length: COUNTED_PROFILES }, () => traffic.pickVisitor());
  await checkCounts(
    server,
    sample.filter(({ events }) => events > 0),
  );
  if (!server.config) return;
  const witnesses = traffic.visitors.filter(({ kept }) => kept?.length);
  assert.ok(witnesses.length > 0);
  for (const visitor of witnesses) {
    const reference = new Reference(server.config);
    // Events with the same time are ordered by their position in the batch.
    for (const { message, place } of visitor.kept ?? [])
      reference.receive({ batch: [...Array(place).fill(null), asStored(JSON.parse(message))] }, Date.now());
    const [now, found] = [Date.now(), await server.get(pathOf(visitor))];
    assert.deepEqual(found, reference.lookUpAll([`anonymous_id:${visitor.anonymousId}`], now)[0]);
  }
}

export async function checkCounts(server: Subject, visitors: Visitor[]): Promise<void> {
  for (const visitor of new Set(visitors)) {
    const { eventCount, attributes } = await server.get<Profile>(pathOf(visitor));
    assert.deepEqual([eventCount, attributes.spend], [visitor.events, visitor.spend], pathOf(visitor));
  }
}
