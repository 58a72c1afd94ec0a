import { laterText } from "../../core/json.ts";
import { shouldYield, yieldToOthers } from "../../util/scheduler.ts";
import { Wakeup } from "../../util/wakeup.ts";
import type { Coordinator } from "../coordination/coordinator.ts";
import type { Clock } from "../storage/sequence-ids.ts";
import { endOf, type SequenceId, sequenceIdAt } from "../storage/sequence-ids.ts";
import type { WorkEntry } from "../storage/work-item.ts";
import type { WorkTable } from "../storage/work-table.ts";
import type { WorkLog } from "./work-log.ts";

const PAGE_ROWS = 64;
export const SETTLED_READS_PER_SETTLING = 20;
/** An eager read goes back over this much of the log. An entry that lands later still waits until it has settled. */
const EAGER_OVERLAP_MS = 1000;

export interface ShardEntry extends WorkEntry {
  shard: number;
  /** The entry is read again after a crash as long as the saved cursor is not past this sequence id. */
  readAfter: SequenceId;
}

export interface LogConsumerParts {
  work: WorkTable;
  clock: Clock;
  coordinator: Coordinator;
}

type Handle = (entries: ShardEntry[]) => Promise<void>;

interface Position {
  read: SequenceId;
  saved: SequenceId;
  hasUnsavedWork: boolean;
  /** Entries after `read` that were handed on before they settled. */
  handled: Set<SequenceId>;
  eagerAfter: SequenceId;
}

/**
 * Reads the work log of the shards that this server holds. Its cursor moves only over entries that have settled, which
 * means that no earlier entry can still appear. An eager consumer also hands on newer entries as soon as it sees them,
 * and skips them when they have settled.
 */
export class LogConsumer {
  /** It rings when this server adds to a log that no other server writes. */
  readonly wakeup = new Wakeup();
  readonly #parts: LogConsumerParts;
  readonly #log: WorkLog;
  readonly #name: string;
  readonly #isEager: boolean;
  readonly #positions = new Map<number, Position>();
  /** The version of the log when it was last read to its end. No scan is needed while the version stays the same. */
  #caughtUpWith: number | undefined;
  #nextSettledReadAt = 0;

  constructor(parts: LogConsumerParts, log: WorkLog, name: string, { isEager = false } = {}) {
    this.#parts = parts;
    this.#log = log;
    this.#name = name;
    this.#isEager = isEager && parts.coordinator.policy.rowsCanLandLate;
    log.register(name, this.wakeup);
  }

  /** Hands on the next entries, which come again if `handle` fails. Resolves to whether more are waiting. */
  async read(handle: Handle, shards?: number[]): Promise<boolean> {
    const { coordinator } = this.#parts;
    const { logVersion } = coordinator.commits;
    if (logVersion !== undefined && logVersion === this.#caughtUpWith) return false;
    await this.#followLeases();
    const positions = this.#positionsIn(shards);
    if (!this.#isEager || performance.now() >= this.#nextSettledReadAt) {
      if (await this.#readSettled(handle, positions)) return true;
      this.#nextSettledReadAt = performance.now() + coordinator.settlingMs / SETTLED_READS_PER_SETTLING;
    }
    if (this.#isEager) await this.#readUnsettled(handle, positions);
    this.#caughtUpWith = logVersion;
    return false;
  }

  /** Every row of events up to this bound has been handed on. */
  readThrough(shard: number): SequenceId {
    return this.#positions.get(shard)?.read ?? "";
  }

  unsavedShards(): number[] {
    return [...this.#positions].filter(([, position]) => this.#needsSaving(position)).map(([shard]) => shard);
  }

  /**
   * Saves the cursors. All that has been read must be done, unless `doneThrough` says how far a shard has got.
   * After a crash, the entries past the cursors are read again.
   */
  async save(
    shards: number[] = this.unsavedShards(),
    doneThrough?: (shard: number) => SequenceId | undefined,
  ): Promise<void> {
    const moved = this.#positionsIn(shards).map(([shard, position]) => {
      const limit = doneThrough?.(shard);
      return { shard, position, saved: limit ?? position.read, hasUnsavedWork: limit !== undefined };
    });
    if (moved.length === 0) return;
    await this.#log.saveCursors(
      this.#name,
      moved.map(({ shard, saved }) => ({ shard, through: saved })),
    );
    for (const { position, saved, hasUnsavedWork } of moved)
      Object.assign(position, { saved, hasUnsavedWork });
  }

  /** The shard is read again from its saved cursor. */
  rewind(shard: number): void {
    this.#positions.delete(shard);
    this.#caughtUpWith = undefined;
  }

  #positionsIn(shards: number[] | undefined): [number, Position][] {
    return [...this.#positions].filter(([shard]) => shards?.includes(shard) ?? true);
  }

  #needsSaving({ read, saved, hasUnsavedWork }: Position): boolean {
    const { commits } = this.#parts.coordinator;
    return hasUnsavedWork || commits.dropLine(read) !== commits.dropLine(saved);
  }

  async #readSettled(handle: Handle, positions: [number, Position][]): Promise<boolean> {
    const before = this.#parts.coordinator.settledBefore();
    const pages = await this.#parts.work.firstRows(
      positions.map(([shard, { read }]) => ({ shard, after: read, before })),
      PAGE_ROWS,
    );
    const entries: ShardEntry[] = [];
    for (const [index, [shard, { read, handled }]] of positions.entries()) {
      for (const row of pages[index] ?? []) {
        if (shouldYield()) await yieldToOthers();
        if (!handled.has(row.sequenceId)) entries.push({ shard, readAfter: read, ...row.entry() });
      }
    }
    if (entries.length > 0) await handle(entries);

    positions.forEach(([, position], index) => {
      const rows = pages[index] ?? [];
      const last = rows.at(-1);
      const reached = (rows.length < PAGE_ROWS ? before : undefined) ?? (last ? endOf(last.sequenceId) : "");
      if (reached > position.read) position.read = reached;
      position.hasUnsavedWork ||= rows.length > 0;
      for (const { sequenceId } of rows) position.handled.delete(sequenceId);
    });
    return pages.some((rows) => rows.length === PAGE_ROWS);
  }

  async #readUnsettled(handle: Handle, positions: [number, Position][]): Promise<void> {
    const { work, clock, coordinator } = this.#parts;
    coordinator.checkReady();
    const now = clock();
    const before = sequenceIdAt(now + EAGER_OVERLAP_MS);
    const reads = positions.map(async ([shard, { read, eagerAfter, handled }]) => {
      const entries: ShardEntry[] = [];
      const after = laterText(read, eagerAfter);
      for await (const rows of work.pages({ shard, after, before })) {
        for (const row of rows)
          if (!handled.has(row.sequenceId)) entries.push({ shard, readAfter: read, ...row.entry() });
      }
      return entries.filter(({ linking }) => linking === undefined);
    });
    const entries = (await Promise.all(reads)).flat();
    if (entries.length > 0) await handle(entries);
    for (const { shard, sequenceId } of entries) this.#positions.get(shard)?.handled.add(sequenceId);
    for (const [, position] of positions) position.eagerAfter = sequenceIdAt(now - EAGER_OVERLAP_MS);
  }

  async #followLeases(): Promise<void> {
    const held = this.#parts.coordinator.heldShards();
    for (const shard of this.#positions.keys()) if (!held.includes(shard)) this.#positions.delete(shard);
    const gained = held.filter((shard) => !this.#positions.has(shard));
    if (gained.length === 0) return;
    const cursors = await this.#parts.work.cursorsOf([this.#name], gained);
    for (const shard of gained) {
      const saved = cursors(this.#name, shard);
      this.#positions.set(shard, {
        read: saved,
        saved,
        hasUnsavedWork: false,
        handled: new Set(),
        eagerAfter: "",
      });
    }
    this.#nextSettledReadAt = 0;
  }
}
