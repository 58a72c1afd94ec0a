import { latestOf, type Statement } from "../../core/consent/statements.ts";
import type { Identifier } from "../../core/identity/identifier.ts";
import { mapAtMost } from "../../util/groups.ts";
import { keepStatements } from "../identity/consent.ts";
import { dedupRemoval } from "../storage/dedup-index.ts";
import type { Entry } from "../storage/event-log.ts";
import type { LinkTable } from "../storage/link-table.ts";
import type { LinkRow } from "../storage/links.ts";
import { linkRemoval, nameRemoval } from "../storage/links.ts";
import type { SequenceId } from "../storage/sequence-ids.ts";
import { deleteVerdicts, idempotencyKeyOf } from "../storage/verdicts.ts";
import { detachFromEntities, type EntityPurgeParts } from "./entity-purge.ts";
import { isFirstCopy } from "./first-copies.ts";

// The steps that erasure and retention have in common. Each step can be taken again after a crash.

const PARALLEL_LINKS = 16;

export interface PurgeParts extends EntityPurgeParts {
  links: LinkTable;
}

/** `duplicate` removes this copy of an event only. Another copy stays, and so do the event's verdicts and dedup row. */
export type Fate = "kept" | "duplicate" | "gone";

interface PurgeOptions {
  before?: SequenceId;
  /** Unless the events have expired, the caller must call `refreshEntities` afterwards. */
  haveExpired?: boolean;
  /** Which of the events' consent statements outlive them. */
  keeps(statement: Statement): boolean;
}

/** Takes events out of an anchor's log. The remaining events keep their offsets, to which rollups refer. */
export async function purgeEvents(
  parts: PurgeParts,
  anchorKey: string,
  fateOf: (entry: Entry) => Fate,
  { before, keeps, haveExpired = false }: PurgeOptions,
): Promise<void> {
  const { store, events, config } = parts;
  const { measure } = config.consent;
  const seen = new Set<string>();
  for await (const rows of events.pages(anchorKey, "", before)) {
    const gone: Entry[] = [];
    const changes = rows.flatMap((row) => {
      const doomed = row.entries().filter((entry) => {
        const fate = fateOf(entry);
        if (fate === "gone") gone.push(entry);
        return fate !== "kept";
      });
      return doomed.length > 0 ? [row.without(doomed.map(({ index }) => index))] : [];
    });
    const statements = gone.flatMap((entry) => {
      const stated = measure.match(entry.event, entry.order)?.summary as Statement[] | undefined;
      return stated && isFirstCopy(seen, anchorKey, entry) ? stated : [];
    });
    await keepStatements(store, anchorKey, latestOf(statements.filter(keeps)));
    await detachFromEntities(parts, anchorKey, gone, { haveExpired, seen });
    // Verdicts and dedup rows go first, because they can be found only through their events.
    await deleteVerdicts(
      store,
      gone.map((entry) => idempotencyKeyOf(anchorKey, entry)),
    );
    if (gone.length > 0) await store.write(gone.map((entry) => dedupRemoval(anchorKey, entry)));
    if (changes.length > 0) await store.write(changes);
  }
}

/**
 * Deletes some of an identifier's links and corrections, at both ends. `onUnlinked` is told the keys at the other ends
 * before the last rows that name them are deleted.
 */
export async function purgeLinks(
  { store, links, keyOf }: PurgeParts,
  identifier: Identifier,
  isDoomed: (link: LinkRow) => boolean,
  onUnlinked: (keys: string[]) => Promise<void>,
): Promise<void> {
  const key = keyOf(identifier);
  for await (const rows of links.pages(key)) {
    const doomed = rows.filter(isDoomed);
    if (doomed.length === 0) continue;
    const otherEnds = await mapAtMost(doomed, PARALLEL_LINKS, (link) =>
      links.removalsAtOtherEnd(identifier, link, keyOf(link.other)),
    );
    await store.write(otherEnds.flat());
    await onUnlinked([...new Set(doomed.map(({ other }) => keyOf(other)))]);
    await store.write(doomed.map((link) => linkRemoval(key, link)));
  }
}

/** Forgets an identifier if it has no link and no event left. */
export async function purgeName({ store, links, events }: PurgeParts, key: string): Promise<void> {
  const isInUse = await Promise.all([links.hasAny(key), events.hasAny(key)]);
  if (!isInUse.includes(true)) await store.write([nameRemoval(key)]);
}
