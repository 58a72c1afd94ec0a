// Checks the profiles and member lists after a load, so that a fast run with wrong answers fails.
import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";
import { pathOf } from "./requests.ts";
import type { Subject } from "./subject.ts";
import type { Population, Visitor } from "./traffic.ts";

const COUNTED_PROFILES = 1000;
const MEMBERS_PER_PAGE = 1000;

interface Profile {
  id: string;
  eventCount: number;
  attributes: { spend: number };
  audiences: string[];
}

interface MemberPage {
  members: { id: string }[];
  next: string | null;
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
 * Checks the counts and spend of a large sample, and the member lists if the server keeps any. For Backstitch, it
 * also compares a few whole profiles with the reference.
 */
export async function checkSample(
  server: Subject,
  traffic: Population,
  asStored = (message: object): object => message,
): Promise<void> {
  const sample = Array.from({ length: COUNTED_PROFILES }, () => traffic.pickVisitor());
  const witnesses = traffic.visitors.filter(({ kept }) => kept?.length);
  assert.ok(witnesses.length > 0);
  const profiles = await checkCounts(server, [...sample.filter(({ events }) => events > 0), ...witnesses]);
  if (server.keepsLists) await checkLists(server, profiles, traffic.audienceSizes?.());
  if (!server.config) return;
  for (const visitor of witnesses) {
    const reference = new Reference(server.config);
    // Events with the same time are ordered by their position in the batch.
    for (const { message, place } of visitor.kept ?? [])
      reference.receive({ batch: [...Array(place).fill(null), asStored(JSON.parse(message))] }, Date.now());
    const [now, found] = [Date.now(), await server.get<object>(pathOf(visitor))];
    // The build of `--against` may be one whose profiles have no `consent`.
    assert.deepEqual(
      { consent: {}, ...found },
      reference.lookUpAll([`anonymous_id:${visitor.anonymousId}`], now)[0],
    );
  }
}

export async function checkCounts(server: Subject, visitors: Visitor[]): Promise<Profile[]> {
  const profiles: Profile[] = [];
  for (const visitor of new Set(visitors)) {
    const profile = await server.get<Profile>(pathOf(visitor));
    const { eventCount, attributes } = profile;
    assert.deepEqual([eventCount, attributes.spend], [visitor.events, visitor.spend], pathOf(visitor));
    profiles.push(profile);
  }
  return profiles;
}

export async function audienceSizes(server: Subject): Promise<Record<string, number>> {
  const { audiences } = await server.get<{ audiences: { name: string; size: number }[] }>("/api/audiences");
  return Object.fromEntries(audiences.map(({ name, size }) => [name, size]));
}

/** Each list must have the size that the traffic implies, and hold just those of `profiles` that say they are in it. */
async function checkLists(
  server: Subject,
  profiles: Profile[],
  expectedSizes: Record<string, number> = {},
): Promise<void> {
  const sizes = await audienceSizes(server);
  for (const [name, size] of Object.entries(expectedSizes))
    assert.equal(sizes[name], size, `The size of ${name}`);
  for (const [name, size] of Object.entries(sizes)) {
    const members = await membersOf(server, name);
    assert.equal(members.size, size, `The length of the list of ${name}`);
    for (const { id, audiences } of profiles)
      assert.equal(members.has(id), audiences.includes(name), `Whether the list of ${name} holds ${id}`);
  }
}

async function membersOf(server: Subject, audience: string): Promise<Set<string>> {
  const ids = new Set<string>();
  const path = `/api/audiences/${audience}/members?limit=${MEMBERS_PER_PAGE}`;
  for (let cursor = ""; ; ) {
    const { members, next } = await server.get<MemberPage>(path + cursor);
    for (const { id } of members) ids.add(id);
    if (!next) return ids;
    cursor = `&cursor=${encodeURIComponent(next)}`;
  }
}
