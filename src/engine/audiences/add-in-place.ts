import type { Config } from "../../core/config/config.ts";
import { definitionsOf, typeOfEntity } from "../../core/entities/entity.ts";
import { isSameJson } from "../../core/json.ts";
import { namesReadBy } from "../../core/measure.ts";
import { hasName, type NameSet } from "../../core/name-set.ts";
import { NEVER } from "../../core/window.ts";
import { eitherOnly, joined } from "../../util/groups.ts";
import { shouldYield, yieldToOthers } from "../../util/scheduler.ts";
import type { Cause } from "../storage/changes.ts";
import type { DedupIndex } from "../storage/dedup-index.ts";
import type { Entry } from "../storage/event-log.ts";
import { addressOf, type EventRowAddress, type EventTable } from "../storage/event-table.ts";
import type { Published, PublishedProfile } from "../storage/published.ts";
import type { ActiveProfile } from "./active-profile.ts";
import type { Subscriber, Transition } from "./hooks.ts";
import { keepTimer } from "./publish.ts";
import type { StepView } from "./recompute.ts";
import type { NewRow } from "./shard-backlog.ts";

// The quick way to update a profile: add its new events to the summaries in memory. It handles only the cases in which
// the cause is plain. Whenever it gives up, the profile is recomputed from the store.

export interface InPlaceParts {
  config: Config;
  events: EventTable;
  dedup: DedupIndex;
  subscriber: Subscriber;
}

/** An active profile whose row is up to date, with its rows of events that have not been counted. */
export interface Addition {
  row: Published;
  profile: PublishedProfile;
  active: ActiveProfile;
  rows: NewRow[];
}

/** Resolves to the additions that could not be made. */
export async function addInPlace<Each extends Addition>(
  parts: InPlaceParts,
  view: StepView,
  additions: Each[],
): Promise<Each[]> {
  const stored = await entriesAt(parts, joined(additions.map(({ rows }) => rows)));
  const failed: Each[] = [];
  const weighed = namesWeighedWithEntities(parts);
  const unchecked: { addition: Each; entries: Entry[]; indexed: Promise<boolean> }[] = [];
  let next = 0;
  for (const addition of additions) {
    if (shouldYield()) await yieldToOthers();
    const { profile, active } = addition;
    const entries: Entry[] = [];
    const doubtful: { anchorKey: string; entry: Entry }[] = [];
    for (const { anchorKey } of addition.rows) {
      for (const entry of stored[next++]?.() ?? []) {
        if (!hasName(profile.watched, entry.event.event)) continue;
        entries.push(entry);
        if (active.rolledUpKeys.includes(anchorKey)) doubtful.push({ anchorKey, entry });
      }
    }
    // What is in memory of a person's entities may lack their history, which must not hide what a live event fires.
    const mayFire = ({ event }: Entry): boolean =>
      event.importedAt === undefined && hasName(weighed, event.event);
    if (active.followsEntities && entries.some(mayFire)) failed.push(addition);
    else if (doubtful.length > 0)
      unchecked.push({ addition, entries, indexed: hasDuplicate(parts.dedup, doubtful) });
    else if (!add(parts, view, addition, entries)) failed.push(addition);
  }
  for (const { addition, entries, indexed } of unchecked) {
    if (shouldYield()) await yieldToOthers();
    if ((await indexed) || !add(parts, view, addition, entries)) failed.push(addition);
  }
  return failed;
}

/** For each row, a function that gives its events. */
export function entriesAt({ events, config }: InPlaceParts, rows: NewRow[]): Promise<(() => Entry[])[]> {
  return events.entriesAt(rows, (id) => typeOfEntity(config, id)?.edition.id);
}

/** Whether a change needs a recompute: an action needs the whole profile, and an entity's followers need to be told. */
export function isWatched(
  { subscriber, config }: InPlaceParts,
  type: Transition["type"],
  audience: string,
): boolean {
  return subscriber.reactsTo(type, audience) || config.definitions.followed.includes(audience);
}

/** The names of a person's own events that count in an audience which has actions and also reads an entity's audiences. */
function namesWeighedWithEntities({ subscriber, config: { definitions } }: InPlaceParts): NameSet {
  const measures = definitions.audiences
    .filter(({ entityReads }) => entityReads.length > 0)
    .filter(({ name }) => subscriber.reactsTo("entered", name) || subscriber.reactsTo("exited", name))
    .flatMap((audience) => audience.measures);
  return namesReadBy(
    measures.filter((each) => !definitions.entityTypes.some(({ latestKey }) => latestKey === each)),
  );
}

/** If the index cannot be read, the events may be duplicates. */
async function hasDuplicate(
  dedup: DedupIndex,
  events: { anchorKey: string; entry: Entry }[],
): Promise<boolean> {
  return dedup
    .offsetsOf(events.map(({ anchorKey, entry }) => ({ anchorKey, fingerprint: entry.fingerprint })))
    .then(
      (offsets) =>
        offsets.some((offset, index) => offset !== undefined && offset !== events[index]?.entry.offset),
      () => true,
    );
}

/**
 * With only live events the baseline is what was recorded, and with only history it is the current membership.
 * Undefined if there are both.
 */
export function causeOfAll(entries: Entry[]): Cause | undefined {
  const history = entries.reduce((count, { event }) => count + Number(event.importedAt !== undefined), 0);
  if (history === 0) return "event";
  return history === entries.length ? "import" : undefined;
}

function add(
  parts: InPlaceParts,
  { transaction, cache, cursor, owns }: StepView,
  { row, profile: old, active, rows }: Addition,
  entries: Entry[],
): boolean {
  const { now } = transaction;
  const id = row.of;
  const cause = causeOfAll(entries);
  const isAdded = cause && !transaction.isFull && entries.every((entry) => active.add(entry, now));
  const membership = isAdded ? active.membership(definitionsOf(parts.config, id), id, now) : undefined;
  const changed = membership ? eitherOnly(old.audiences, membership.audiences) : [];
  const typeOf = (audience: string): Transition["type"] =>
    old.audiences.includes(audience) ? "exited" : "entered";
  // A row that was counted ahead of this history may hold the live event that is the real cause.
  const isOvertaken = (): boolean =>
    cause === "import" &&
    old.counted.rows.some((counted) => rows.some(({ sequenceId }) => sequenceId <= counted.sequenceId));
  // What is in memory of a person's entities may be out of date.
  const needsRead = (audience: string): boolean =>
    active.followsEntities || isWatched(parts, typeOf(audience), audience) || isOvertaken();
  if (!cause || !membership || changed.some(needsRead)) {
    cache.remember(id, { row, active: undefined });
    return false;
  }

  const { audiences, records, changesAt } = membership;
  const isCovered = ({ anchorKey, sequenceId }: EventRowAddress): boolean =>
    sequenceId <= cursor && owns(anchorKey);
  old.counted.rows = old.counted.rows.filter((each) => !isCovered(each)).concat(rows.map(addressOf));
  if (changed.length === 0 && isSameJson(old.records, records) && changesAt >= (old.timer ?? NEVER)) {
    if (active.hasGrown()) cache.remember(id, { row, active });
    return true;
  }
  for (const audience of changed)
    transaction.announce({ type: typeOf(audience), profile: id, audience, cause });
  transaction.noteRecords(id, old.records, records);
  // The old timer may also stand for the expiry of events, so it is never put off here.
  const timer = keepTimer(transaction, id, old, {
    timer: Math.min(changesAt, old.timer ?? NEVER),
    generation: old.generation,
  });
  cache.write(transaction, id, {
    row: { ...row, profile: { ...old, audiences, records, timer, at: now } },
    active,
  });
  return true;
}
