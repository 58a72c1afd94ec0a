import { definitionsOf } from "../../core/entities/entity.ts";
import type { IdentityRules } from "../../core/identity/rules.ts";
import { laterText } from "../../core/json.ts";
import { NEVER } from "../../core/window.ts";
import { joined, NONE } from "../../util/groups.ts";
import { shouldYield, yieldToOthers } from "../../util/scheduler.ts";
import type { Entry } from "../storage/event-log.ts";
import { addressOf } from "../storage/event-table.ts";
import { NOTHING_COUNTED, type PublishedProfile } from "../storage/published.ts";
import { ActiveProfile } from "./active-profile.ts";
import { causeOfAll, entriesAt, type InPlaceParts, isWatched } from "./add-in-place.ts";
import type { Generations } from "./generations.ts";
import type { Cached } from "./profile-cache.ts";
import { keepTimer } from "./publish.ts";
import type { StepView } from "./recompute.ts";
import type { NewRow, UpdateRequest } from "./shard-backlog.ts";

// The quick way to publish a new visitor. A key with no published row has no events or links but those that the work log
// has just reported, so nothing else needs to be read.

export interface FirstEventsParts extends InPlaceParts {
  generations: Generations;
}

/** Someone who has logged in has more than one key. Each of the others is of a weaker kind, and has no other link. */
export interface Newcomer {
  /** The requests of the keys in this shard, with the id first. */
  requests: [id: UpdateRequest, ...weaker: UpdateRequest[]];
  /** The keys in other shards. */
  released: string[];
}

/** Sorts the requests of keys that have no row into newcomers, and others that have to be recomputed. */
export function newcomersAmong(
  requests: UpdateRequest[],
  releasedTo: Map<string, string[]>,
  { types }: IdentityRules,
): { newcomers: Newcomer[]; others: UpdateRequest[] } {
  const lowestLimit = Math.min(...types.map(({ limit }) => limit));
  const isPlain = ({ key, onlyLinks, claims, lateRead }: UpdateRequest): boolean =>
    onlyLinks !== undefined &&
    onlyLinks.length <= lowestLimit &&
    claims.length === (releasedTo.get(key)?.length ?? 0) &&
    !lateRead;
  const isWeaker = (request: UpdateRequest): boolean =>
    isPlain(request) && request.onlyLinks?.length === 1 && !request.onlyLinks[0]?.isStronger;
  const weaker = new Map(requests.filter(isWeaker).map((request) => [request.key, request]));
  const newcomers: Newcomer[] = [];
  const others: UpdateRequest[] = [];
  for (const request of requests) {
    if (isWeaker(request)) continue;
    const { key, rows, onlyLinks = NONE } = request;
    const released = releasedTo.get(key) ?? NONE;
    const ends = onlyLinks.flatMap(({ other, isStronger }) => {
      const end = weaker.get(other);
      return isStronger && end?.onlyLinks?.[0]?.other === key ? end : [];
    });
    if (isPlain(request) && rows.length > 0 && ends.length + released.length === onlyLinks.length) {
      newcomers.push({ requests: [request, ...ends], released });
      for (const end of ends) weaker.delete(end.key);
    } else others.push(request);
  }
  return { newcomers, others: [...others, ...weaker.values()] };
}

/** Resolves to the requests that it could not handle. */
export async function publishNewcomers(
  parts: FirstEventsParts,
  view: StepView,
  newcomers: Newcomer[],
): Promise<UpdateRequest[]> {
  const rows = newcomers.map(({ requests }) => joined(requests.map((request) => request.rows)));
  const stored = await entriesAt(parts, joined(rows));
  const failed: UpdateRequest[] = [];
  let next = 0;
  for (const [index, newcomer] of newcomers.entries()) {
    if (shouldYield()) await yieldToOthers();
    const own = rows[index] as NewRow[];
    const entries: Entry[] = [];
    for (const _ of own) entries.push(...(stored[next++]?.() ?? []));
    if (!publish(parts, view, newcomer, own, entries)) failed.push(...newcomer.requests);
  }
  return failed;
}

function publish(
  parts: FirstEventsParts,
  { transaction, cache, readThrough }: StepView,
  { requests: [{ key: id }, ...weaker], released }: Newcomer,
  rows: NewRow[],
  entries: Entry[],
): boolean {
  const { config, generations } = parts;
  const { now } = transaction;
  const firstSeen = entries.reduce((first, { event }) => Math.min(first, event.time), NEVER);
  const cause = causeOfAll(entries);
  if (!cause || entries.length === 0 || firstSeen < config.retention.keptFrom(now) || transaction.isFull)
    return false;
  const found = ActiveProfile.ofEntries(definitionsOf(config, id), id, entries, now);
  if (!found || found.audiences.some((audience) => isWatched(parts, "entered", audience))) return false;

  const { audiences, records, watched, active } = found;
  transaction.noteRecords(id, NONE, records);
  for (const audience of audiences) transaction.announce({ type: "entered", profile: id, audience, cause });
  const last = rows.reduce((latest, { sequenceId }) => laterText(latest, sequenceId), "");
  const others = weaker.map(({ key }) => key).concat(released);
  // This shard's log says nothing about the events of another shard's keys.
  const counted =
    last <= readThrough && released.length === 0
      ? { ...NOTHING_COUNTED, through: last }
      : { ...NOTHING_COUNTED, rows: rows.map(addressOf) };
  const profile: PublishedProfile = {
    others: others.length > 0 ? others.sort() : NONE,
    shared: NONE,
    tangled: NONE,
    exists: true,
    audiences: audiences.length > 0 ? audiences : NONE,
    records,
    generation: generations.current,
    at: now,
    timer: keepTimer(transaction, id, undefined, {
      timer: Math.min(found.changesAt, config.retention.expiryOf(firstSeen)),
      generation: generations.current,
    }),
    watched,
    counted,
    purgedBefore: undefined,
  };
  cache.write(transaction, id, {
    row: { of: id, profile, past: undefined, left: undefined, turn: 0 },
    active,
  });
  for (const { key } of weaker) cache.write(transaction, key, pointerTo(id));
  return true;
}

/** The row of a new key that belongs to the profile `id`. */
export function pointerTo(id: string): Cached {
  return {
    row: { of: id, profile: undefined, past: undefined, left: undefined, turn: 0 },
    active: undefined,
  };
}
