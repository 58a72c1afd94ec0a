import { laterText } from "../../core/json.ts";
import { without } from "../../util/groups.ts";
import type { NamedPerson } from "../identity/identity-resolver.ts";
import type { EventRowAddress } from "../storage/event-table.ts";
import { type Counted, NOTHING_COUNTED, type Past, type Published } from "../storage/published.ts";
import type { SequenceId } from "../storage/sequence-ids.ts";
import type { ProfileCache } from "./profile-cache.ts";

// Says which profile each key was in at the last update, and which of its events that profile had counted.

export interface ShardView {
  cache: ProfileCache;
  owns(key: string): boolean;
  /** The shard has finished every work item up to here. */
  cursor: SequenceId;
}

export function isCounted({ through, rows, missing }: Counted, row: EventRowAddress): boolean {
  return row.sequenceId <= through ? !isAmong(missing, row) : isAmong(rows, row);
}

/** The same test, for asking about many rows. It does not see later changes to `counted`. */
export function countedTest({ through, rows, missing }: Counted): (row: EventRowAddress) => boolean {
  const later = rows.length > 0 ? new Set(rows.map(nameOfRow)) : undefined;
  return (row) =>
    row.sequenceId <= through ? !isAmong(missing, row) : (later?.has(nameOfRow(row)) ?? false);
}

export function nameOfRow({ anchorKey, sequenceId }: EventRowAddress): string {
  return anchorKey + sequenceId;
}

export function isAmong(rows: EventRowAddress[], { anchorKey, sequenceId }: EventRowAddress): boolean {
  return rows.some((row) => row.sequenceId === sequenceId && row.anchorKey === anchorKey);
}

/** The past that a key takes with it when it moves to another profile. Undefined if it has never been published. */
export async function pastOf(
  view: ShardView,
  key: string,
  row: Published | undefined,
): Promise<Past | undefined> {
  if (!row) return undefined;
  if (row.profile) {
    const { others, audiences, generation, at, timer, stated, followed, counted } = row.profile;
    const recorded = { others, audiences, generation, at, timer, stated, followed };
    return { id: key, counted: countedFor(view, key, key, counted), recorded };
  }
  const [former] = row.of ? await view.cache.read([row.of]) : [];
  const holder = former?.profile?.others.includes(key)
    ? former.profile
    : former?.left?.keys.includes(key) && former.left;
  // A profile that never took the key has counted none of its events.
  if (!holder) return row.past;
  return { id: row.of, counted: countedFor(view, row.of, key, holder.counted), at: holder.at };
}

/**
 * The past of each of a person's keys. A profile may take a key only once the key's own row points to it, since until
 * then the key's shard may count the same events for another profile. The keys that do not yet are `unreleased`.
 */
export async function pastsOf(
  view: ShardView,
  { id, keys }: NamedPerson,
  row: Published | undefined,
): Promise<{ pasts: Map<string, Past>; unreleased: string[] }> {
  const pasts = new Map<string, Past>();
  const add = (key: string, past: Past = { id: key, counted: NOTHING_COUNTED }): void =>
    void pasts.set(key, past);
  add(id, await pastOf(view, id, row));
  const unreleased: string[] = [];
  if (keys.length === 1) return { pasts, unreleased };

  const { others = [], counted = NOTHING_COUNTED } = row?.profile ?? {};
  const kept = new Set(others);
  const gained = keys.filter((key) => key !== id && !kept.has(key));
  for (const key of keys) if (kept.has(key)) add(key, { id, counted: countedFor(view, id, key, counted) });
  for (const [index, pointer] of (await view.cache.read(gained)).entries()) {
    const key = gained[index] as string;
    const left = row?.left?.keys.includes(key) ? row.left.counted : NOTHING_COUNTED;
    if (pointer?.of !== id) unreleased.push(key);
    // The profile has lost the key and regained it before the key could move.
    else if (left.through > (pointer.past?.counted.through ?? ""))
      add(key, { id, counted: countedFor(view, id, key, left) });
    else add(key, pointer.past);
  }
  return { pasts, unreleased };
}

/** What the profile had counted of each key that it has lost since its last update. */
export function countedOfLost(
  view: ShardView,
  { id, keys }: NamedPerson,
  row: Published | undefined,
): Map<string, Counted> {
  const { others = [], counted = NOTHING_COUNTED } = row?.profile ?? {};
  return new Map(without(others, keys).map((key) => [key, countedFor(view, id, key, counted)]));
}

/**
 * What the profile `id` has counted of one key's events. Where one shard has both, that includes all up to the shard's
 * cursor, so that an update which changes nothing has nothing to write.
 */
function countedFor({ owns, cursor }: ShardView, id: string, key: string, counted: Counted): Counted {
  const through = owns(id) && owns(key) ? laterText(counted.through, cursor) : counted.through;
  return {
    through,
    rows: counted.rows.filter((row) => row.anchorKey === key && row.sequenceId > through),
    missing: counted.missing.filter((row) => row.anchorKey === key),
  };
}
