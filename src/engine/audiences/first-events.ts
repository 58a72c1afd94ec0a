import { definitionsOf } from "../../core/entities/entity.ts";
import { laterText } from "../../core/json.ts";
import { NEVER } from "../../core/window.ts";
import { NONE } from "../../util/groups.ts";
import { shouldYield, yieldToOthers } from "../../util/scheduler.ts";
import type { Entry } from "../storage/event-log.ts";
import { addressOf } from "../storage/event-table.ts";
import { NOTHING_COUNTED, type PublishedProfile } from "../storage/published.ts";
import { ActiveProfile } from "./active-profile.ts";
import { causeOfAll, entriesAt, type InPlaceParts, isWatched } from "./add-in-place.ts";
import type { Generations } from "./generations.ts";
import { keepTimer } from "./publish.ts";
import type { StepView } from "./recompute.ts";
import type { UpdateRequest } from "./shard-backlog.ts";

// The quick way to publish a new visitor. A key with no published row has no events or links but those that the work log
// has just reported, so nothing else needs to be read.

export interface FirstEventsParts extends InPlaceParts {
  generations: Generations;
}

export interface Newcomer {
  request: UpdateRequest;
  /** For someone who arrives logged in, the request of their one weaker identifier. */
  device: UpdateRequest | undefined;
}

/** Sorts the requests of keys that have no row into newcomers, and others that have to be recomputed. */
export function newcomersAmong(requests: UpdateRequest[]): {
  newcomers: Newcomer[];
  others: UpdateRequest[];
} {
  const linked = new Map<string, UpdateRequest>();
  for (const request of requests)
    if (request.onlyLink && request.rows.length === 0) linked.set(request.key, request);
  const newcomers: Newcomer[] = [];
  const others: UpdateRequest[] = [];
  for (const request of requests) {
    const { key, rows, mustRead, onlyLink, claims, lateRead } = request;
    if (onlyLink && rows.length === 0) continue;
    const device = onlyLink?.isStronger ? linked.get(onlyLink.other) : undefined;
    const isPair = device?.onlyLink?.other === key && !device.lateRead;
    if (rows.length === 0 || claims.length > 0 || lateRead || (mustRead && !isPair)) others.push(request);
    else {
      newcomers.push({ request, device });
      if (device) linked.delete(device.key);
    }
  }
  return { newcomers, others: [...others, ...linked.values()] };
}

/** Resolves to the requests that it could not handle. */
export async function publishNewcomers(
  parts: FirstEventsParts,
  view: StepView,
  newcomers: Newcomer[],
): Promise<UpdateRequest[]> {
  if (newcomers.length === 0) return [];
  const stored = await entriesAt(
    parts,
    newcomers.flatMap(({ request }) => request.rows),
  );
  const failed: UpdateRequest[] = [];
  let next = 0;
  for (const newcomer of newcomers) {
    if (shouldYield()) await yieldToOthers();
    const { request, device } = newcomer;
    const entries: Entry[] = [];
    for (const _ of request.rows) entries.push(...(stored[next++]?.() ?? []));
    if (!publish(parts, view, newcomer, entries)) failed.push(request, ...(device ? [device] : []));
  }
  return failed;
}

function publish(
  parts: FirstEventsParts,
  { transaction, cache, readThrough }: StepView,
  { request: { key: id, rows }, device }: Newcomer,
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
  const counted =
    last <= readThrough
      ? { ...NOTHING_COUNTED, through: last }
      : { ...NOTHING_COUNTED, rows: rows.map(addressOf) };
  const profile: PublishedProfile = {
    others: device ? [device.key] : NONE,
    shared: NONE,
    tangled: NONE,
    exists: true,
    audiences: audiences.length > 0 ? audiences : NONE,
    records,
    generation: generations.current,
    at: now,
    timer: keepTimer(
      transaction,
      id,
      undefined,
      Math.min(found.changesAt, config.retention.expiryOf(firstSeen)),
    ),
    watched,
    counted,
    purgedBefore: undefined,
  };
  cache.write(transaction, id, {
    row: { of: id, profile, past: undefined, left: undefined, turn: 0 },
    active,
  });
  if (device)
    cache.write(transaction, device.key, {
      row: { of: id, profile: undefined, past: undefined, left: undefined, turn: 0 },
      active: undefined,
    });
  return true;
}
