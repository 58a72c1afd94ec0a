import { BadEvent } from "../../../core/errors.ts";
import type { Identifier } from "../../../core/identity/identifier.ts";
import { getOne, type Mutation, type RowKey, scanOne } from "../../../core/store.ts";
import { groupBy, mapAtMost } from "../../../util/groups.ts";
import { isMention } from "../../actions/verdicts.ts";
import type { Context } from "../../context.ts";
import type { LinkGuard } from "../../coordination/supernode-guard.ts";
import { Conflict } from "../../identity/corrections.ts";
import { identify } from "../../identity/identify.ts";
import { encoderForRun } from "../../ingest/encoded-event.ts";
import type { EventWriter } from "../../ingest/event-writer.ts";
import { recomputeEveryone } from "../../jobs/recompute-everyone.ts";
import type { WorkLog } from "../../jobs/work-log.ts";
import { ERASURES, type Erasure } from "../../storage/erasures.ts";
import type { EncodedEvent } from "../../storage/event-encoder.ts";
import { decodeRow, type StoredEvent } from "../../storage/event-rows.ts";
import { isLink, NAME_KEY, nameRowKey, readLinkRow } from "../../storage/links.ts";
import { Mark } from "../../storage/marks.ts";
import type { SequenceId } from "../../storage/sequence-ids.ts";
import { hasEvents, readFiled } from "../installation.ts";
import { rightAnchorsOfMisplaced } from "../refile.ts";
import { upgradeRows } from "../upgrade/migrate.ts";
import { moveRow } from "../upgrade/moved-anchors.ts";
import { BACKUP_FORMAT, type BackedUpRow, type Header } from "./format.ts";
import { dropOrphanedVerdicts } from "./orphaned-verdicts.ts";
import { dropErased, handToShards } from "./undelivered.ts";

const RESTORING_ROW: RowKey = { table: "meta", partition: "installation", key: "restoring" };
const PARALLEL_CHANGES = 16;

interface Restoring {
  id: string;
  /** The identity types differ, so links are made again from the events. */
  isRefiling: boolean;
  /** The backup's. A restore that an earlier version began does not say. */
  format?: number;
}

export interface Restored {
  events: number;
  /** Events that have no identifier under this server's types. */
  skipped: number;
}

export interface RestorerParts {
  context: Context;
  log: WorkLog;
  eventWriter: EventWriter;
  sides: LinkGuard;
  /** Throws unless this server can take the namespace for its own. */
  adoptNamespace(namespace: string): Promise<void>;
}

/** Loads a backup into an empty store. Any row may be sent again, so a restore that is cut off can be run again. */
export class Restorer {
  readonly #parts: RestorerParts;
  readonly #inTurn = encoderForRun();

  constructor(parts: RestorerParts) {
    this.#parts = parts;
  }

  async isUnfinished(): Promise<boolean> {
    return Boolean(await getOne(this.#parts.context.store, RESTORING_ROW));
  }

  async begin({ backstitchBackup, id, filed }: Header): Promise<{ isRefiling: boolean }> {
    const { store } = this.#parts.context;
    if (backstitchBackup > BACKUP_FORMAT)
      throw new Conflict(
        `The backup has format ${backstitchBackup}, and this server reads up to ${BACKUP_FORMAT}.`,
      );
    const earlier = await getOne(store, RESTORING_ROW);
    if ((earlier ? JSON.parse(earlier).id : undefined) !== id && (earlier || (await this.#isUsed())))
      throw new Conflict("The store is not empty. Restore into a new one.");
    await this.#parts.adoptNamespace(filed.namespace);
    const { types, ignored } = await readFiled(store);
    const isRefiling = JSON.stringify([types, ignored]) !== JSON.stringify([filed.types, filed.ignored]);
    const restoring: Restoring = { id, isRefiling, format: backstitchBackup };
    await store.write([{ ...RESTORING_ROW, value: JSON.stringify(restoring) }]);
    return { isRefiling };
  }

  async add(id: string, rows: BackedUpRow[]): Promise<Restored> {
    const { context, eventWriter } = this.#parts;
    const { store, sequenceIds, erased, keyOf } = context;
    const { format = 2, isRefiling } = await this.#restoring(id);
    const byTable = groupBy(rows, ([table]) => table);
    const rowsOf = (table: BackedUpRow[0]): (RowKey & { value: string })[] =>
      (byTable.get(table) ?? []).map(([, partition, key, value]) => ({ table, partition, key, value }));

    const events = rowsOf("events").flatMap(({ value }) => decodeRow(value));
    const encodedEvents = events.flatMap((event) => this.#encodeEvent(event, isRefiling) ?? []);
    await eventWriter.write(encodedEvents);
    const links = isRefiling ? await this.#correctionsAmong(rowsOf("links")) : rowsOf("links");
    const moves = (format === 2 && !isRefiling ? rowsOf("events") : []).flatMap((row) =>
      rightAnchorsOfMisplaced(context, row).map((anchor) => moveRow(row.partition, keyOf(anchor))),
    );
    // The old store's stamps may be ahead of the clock, and an erasure compares them with this store's.
    const now = sequenceIds.next();
    const erasures = rowsOf("erasures").map(({ value }): Mutation => {
      const { madeIn, ...erasure }: Erasure = JSON.parse(value);
      return { ...ERASURES, key: sequenceIds.next(), value: JSON.stringify(erasure) };
    });
    await store.write([
      ...links.map((row) => stampedBy(row, now)),
      ...moves,
      ...rowsOf("deliveries"),
      ...rowsOf("audit"),
      ...erasures,
      ...(store.sharing ? [] : [sequenceIds.record()]),
    ]);
    for (const { value = "" } of erasures) erased.add(JSON.parse(value));
    // This cannot wait for the end, since the background is about to scrub what those erasures have deleted.
    if (erasures.some(({ value = "" }) => !JSON.parse(value).isPurged)) await dropErased(context);
    await mapAtMost(rowsOf("firings"), PARALLEL_CHANGES, async (row) => {
      if (row.key === "handled") await store.write([{ ...row, version: 1 }]);
      else if (row.key === "fired" || isMention(row)) await store.write([row]);
      else await store.compareAndSet(row, undefined, row.value);
    });
    return { events: encodedEvents.length, skipped: events.length - encodedEvents.length };
  }

  /** Only now are profiles whole, and so worth a look; and all erasures known, so that webhooks may be sent. */
  async finish(id: string): Promise<void> {
    const { context, log, sides } = this.#parts;
    const { format = 2, isRefiling } = await this.#restoring(id);
    if (format === 2 || isRefiling) await dropOrphanedVerdicts(context);
    if (format === 2) await upgradeRows(context, sides);
    await recomputeEveryone(context, log, Mark.RESTORED);
    await handToShards(context, log);
    await context.store.write([{ ...RESTORING_ROW, value: undefined }]);
  }

  /** Erasures count: they are hashed with the namespace, which a restore replaces. */
  async #isUsed(): Promise<boolean> {
    const { store } = this.#parts.context;
    return (await hasEvents(store)) || (await scanOne(store, { ...ERASURES, limit: 1 })).length > 0;
  }

  async #restoring(id: string): Promise<Restoring> {
    const restoring: Restoring | null = JSON.parse(
      (await getOne(this.#parts.context.store, RESTORING_ROW)) ?? "null",
    );
    if (restoring?.id === id) return restoring;
    throw new Conflict("No restore of that backup has begun.");
  }

  #encodeEvent({ event, position }: StoredEvent, isRefiling: boolean): EncodedEvent | undefined {
    const { config, clock } = this.#parts.context;
    let identifiers: Identifier[] = [];
    try {
      identifiers = identify(event, config.identity);
    } catch (error) {
      if (!(error instanceof BadEvent)) throw error;
    }
    if (identifiers.length === 0) return undefined;
    // Its stamp is new, so it is an import to whatever goes by stamps.
    const encodedEvent = this.#inTurn(
      { ...event, importedAt: clock() },
      isRefiling ? identifiers : identifiers.slice(0, 1),
      position,
    );
    return { ...encodedEvent, marks: Mark.RESTORED };
  }

  /** Events make their links again. A correction stays if both ends have events: half of one could never be erased. */
  async #correctionsAmong<Row extends RowKey & { value: string }>(rows: Row[]): Promise<Row[]> {
    const { store, keyOf } = this.#parts.context;
    const corrections = rows.filter((row) => row.key !== NAME_KEY && !isLink(readLinkRow(row)));
    const ends = corrections.flatMap((row) => [row.partition, keyOf(readLinkRow(row).other)]);
    const names = await store.get(ends.map(nameRowKey));
    return corrections.filter((_, index) => names[2 * index] && names[2 * index + 1]);
  }
}

/** The value of a link's or a correction's row begins with a stamp. */
function stampedBy<Row extends RowKey & { value: string }>(row: Row, latest: SequenceId): Row {
  return row.key !== NAME_KEY && row.value > latest
    ? { ...row, value: row.value.replace(/^\S+/, latest) }
    : row;
}
