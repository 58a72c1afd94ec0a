import { BadEvent } from "../../../core/errors.ts";
import type { Identifier } from "../../../core/identity/identifier.ts";
import type { PartitionRow } from "../../../core/store.ts";
import { mapAtMost } from "../../../util/groups.ts";
import { unusedKeyIn } from "../../coordination/coordinator.ts";
import { keepStatements } from "../../identity/consent.ts";
import { Conflict } from "../../identity/corrections.ts";
import { identify } from "../../identity/identify.ts";
import { encoderForRun } from "../../ingest/encoded-event.ts";
import { anchorOnEntity } from "../../ingest/normalize-event.ts";
import { recomputeEveryone } from "../../jobs/recompute-everyone.ts";
import { anchorMoveRow } from "../../storage/anchor-moves.ts";
import type { BackedUpRow } from "../../storage/backup-rows.ts";
import { splitBackupRows } from "../../storage/backup-rows.ts";
import { erasureRow, readErasures } from "../../storage/erasures.ts";
import type { EncodedEvent } from "../../storage/event-encoder.ts";
import type { StoredEvent } from "../../storage/event-rows.ts";
import type { Restoring, Takeover } from "../../storage/installation.ts";
import {
  readAnchorRules,
  readRestoring,
  recordTakeover,
  writeRestoring,
} from "../../storage/installation.ts";
import { linkRowFromDump, restoredLinkRow } from "../../storage/link-table.ts";
import { isLink } from "../../storage/links.ts";
import { writeSyncRequest } from "../../storage/sync-states.ts";
import { restoreFirings } from "../../storage/verdicts.ts";
import { anchorMovesIn } from "../refile.ts";
import type { MigrationParts } from "../upgrade/migrate.ts";
import { upgradeRows } from "../upgrade/migrate.ts";
import { BACKUP_FORMAT, type Header } from "./format.ts";
import { dropOrphanedVerdicts } from "./orphaned-verdicts.ts";
import { dropErased, handToShards } from "./undelivered.ts";

const FIRST_RELEASED_FORMAT = 2;
const PARALLEL_KEYS = 16;

export interface Restored {
  events: number;
  /** Events that have no identifier under this server's types. */
  skipped: number;
}

export interface RestorerParts extends MigrationParts {
  /** Throws unless this server can take the namespace for its own. */
  adoptNamespace(namespace: string): Promise<void>;
}

/** Loads a backup into an empty store. Any row may be sent again, so a restore that is cut off can be run again. */
export class Restorer {
  readonly #parts: RestorerParts;
  readonly #encode = encoderForRun();

  constructor(parts: RestorerParts) {
    this.#parts = parts;
  }

  async isUnfinished(): Promise<boolean> {
    return (await readRestoring(this.#parts.store)) !== undefined;
  }

  async begin({ backstitchBackup, id, filed, startedAt }: Header): Promise<{ isRefiling: boolean }> {
    const { store } = this.#parts;
    if (backstitchBackup < FIRST_RELEASED_FORMAT || backstitchBackup > BACKUP_FORMAT)
      throw new Conflict(
        `The backup has format ${backstitchBackup}, and this server reads formats ${FIRST_RELEASED_FORMAT} to ${BACKUP_FORMAT}.`,
      );
    const earlier = await readRestoring(store);
    if (earlier?.id !== id && (earlier || (await this.#isUsed())))
      throw new Conflict("The store is not empty. Restore into a new one.");
    await this.#parts.adoptNamespace(filed.namespace);
    const { types, ignored } = await readAnchorRules(store);
    const isRefiling = JSON.stringify([types, ignored]) !== JSON.stringify([filed.types, filed.ignored]);
    // From here on, a key that has no published row may have events all the same.
    if (!earlier) await this.#tellShards({ countedThrough: "" });
    await writeRestoring(store, {
      id,
      isRefiling,
      format: backstitchBackup,
      startedAt: Date.parse(startedAt),
    });
    return { isRefiling };
  }

  async add(id: string, rows: BackedUpRow[]): Promise<Restored> {
    const { store, sequenceIds, erased, eventWriter, coordinator } = this.#parts;
    const { format = 2, isRefiling } = await this.#restoring(id);
    const restored = splitBackupRows(rows);

    const events = restored.events.flatMap((row) => row.events());
    const encodedEvents = events.flatMap((event) => this.#encodeEvent(event, isRefiling) ?? []);
    await eventWriter.write(encodedEvents);
    const links = isRefiling ? await this.#correctionsAmong(restored.links) : restored.links;
    const moves = format === 2 && !isRefiling ? anchorMovesIn(this.#parts, restored.events) : [];
    // The old store's sequence ids may be ahead of the clock, and an erasure compares them with this store's.
    const now = sequenceIds.next();
    const erasures = restored.erasures.map(({ madeIn, ...erasure }) => ({
      sequenceId: sequenceIds.next(),
      erasure,
    }));
    await coordinator.commits.writeUnlogged([
      ...links.map((row) => restoredLinkRow(row, now)),
      ...moves.map(anchorMoveRow),
      ...restored.verbatim,
      ...restored.syncRecords.map(({ row }) => row),
      ...erasures.map(erasureRow),
    ]);
    await mapAtMost(restored.statements, PARALLEL_KEYS, ({ key, statements }) =>
      keepStatements(store, key, statements),
    );
    for (const syncKey of new Set(restored.syncRecords.map((each) => each.syncKey)))
      await writeSyncRequest(store, syncKey, sequenceIds.next());
    for (const { erasure } of erasures) erased.add(erasure);
    // This cannot wait for the end, since the background is about to scrub what those erasures have deleted.
    if (erasures.some(({ erasure }) => !erasure.isPurged)) await dropErased(store, erased);
    await restoreFirings(store, restored.firings);
    return { events: encodedEvents.length, skipped: events.length - encodedEvents.length };
  }

  /** Memberships wait for this call, when profiles are whole. So do webhooks, when every erasure is known. */
  async finish(id: string): Promise<void> {
    const { store, events, log, clock, sequenceIds } = this.#parts;
    const { format = 2, isRefiling, startedAt } = await this.#restoring(id);
    if (format === 2 || isRefiling) await dropOrphanedVerdicts(store, events);
    if (format === 2) await upgradeRows(this.#parts);
    const takeover = { countedThrough: sequenceIds.next(), restoredAsOf: startedAt ?? clock() };
    await this.#tellShards(takeover);
    await recomputeEveryone(this.#parts, log);
    await this.#tellShards({ ...takeover, endsAt: sequenceIds.next() });
    await handToShards(store, this.#parts.config.actions, log);
    await writeRestoring(store, undefined);
  }

  async #tellShards(takeover: Takeover): Promise<void> {
    const { store, log, coordinator } = this.#parts;
    await recordTakeover(store, takeover);
    const shards = Array.from({ length: coordinator.shardCount }, (_, shard) => shard);
    await log.post(shards.map((shard) => ({ type: "restored", key: unusedKeyIn(shard) })));
  }

  /** A store with only erasures counts as used. Their keys are hashed with the namespace, which a restore replaces. */
  async #isUsed(): Promise<boolean> {
    const { store, events } = this.#parts;
    return !(await events.isEmpty()) || (await readErasures(store, undefined, 1)).length > 0;
  }

  async #restoring(id: string): Promise<Restoring> {
    const restoring = await readRestoring(this.#parts.store);
    if (restoring?.id === id) return restoring;
    throw new Conflict("No restore of that backup has begun.");
  }

  #encodeEvent({ event, position }: StoredEvent, isRefiling: boolean): EncodedEvent | undefined {
    const { config, clock } = this.#parts;
    let identifiers: Identifier[] = [];
    try {
      identifiers = identify(event, config.identity);
    } catch (error) {
      if (!(error instanceof BadEvent)) throw error;
    }
    // An event whose sender is ignored still counts for its entities.
    if (identifiers.length === 0 && anchorOnEntity(event, config))
      identifiers = identify(event, config.identity);
    if (identifiers.length === 0) return undefined;
    // The event gets a new sequence id, long after its time, so it is marked as imported.
    const encodedEvent = this.#encode(
      { ...event, importedAt: clock(), isMoved: undefined },
      isRefiling ? identifiers : identifiers.slice(0, 1),
      position,
    );
    return { ...encodedEvent, origin: "copy" };
  }

  /**
   * When the identity types differ, the events make their links again, and only corrections are taken from the backup.
   * A correction is kept only if both its identifiers are known, because no erasure could find half of one.
   */
  async #correctionsAmong(rows: PartitionRow[]): Promise<PartitionRow[]> {
    const { links, keyOf } = this.#parts;
    const corrections = rows.flatMap((row) => {
      const { key, link } = linkRowFromDump(row);
      return link && !isLink(link) ? [{ row, ends: [key, keyOf(link.other)] }] : [];
    });
    const names = await links.namesOf(corrections.flatMap(({ ends }) => ends));
    return corrections.filter((_, index) => names[2 * index] && names[2 * index + 1]).map(({ row }) => row);
  }
}
