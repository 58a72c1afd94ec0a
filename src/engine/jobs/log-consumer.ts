import { laterText } from "../../core/json.ts";
import { scanPages } from "../../core/store.ts";
import type { Context } from "../context.ts";
import { type SequenceId, sequenceIdAt } from "../storage/sequence-ids.ts";
import { decodeEntry, type WorkEntry, type WorkLog, workOf } from "./work-log.ts";

const PAGE_ROWS = 64;
export const SETTLED_READS_PER_SETTLING = 20;
/** An entry that is this much later than its stamp waits for the settled pass. */
const EAGER_OVERLAP_MS = 1000;

export interface ShardEntry extends WorkEntry {
  shard: number;
  /** A cursor that has not passed this hands the entry on again. */
  readAfter: SequenceId;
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
 * Reads the work log of the shards that this server holds. Its cursor moves only over what has settled.
 * An eager one also hands on newer entries as soon as it sees them, and does not repeat those.
 */
export class LogConsumer {
  readonly #context: Context;
  readonly #log: WorkLog;
  readonly #name: string;
  readonly #isEager: boolean;
  readonly #positions = new Map<number, Position>();
  #caughtUpWith: number | undefined;
  #nextSettledReadAt = 0;

  constructor(context: Context, log: WorkLog, name: string, { isEager = false } = {}) {
    this.#context = context;
    this.#log = log;
    this.#name = name;
    this.#isEager = isEager && context.store.sharing !== undefined;
    log.register(name);
  }

  /** Hands on the next entries; if that fails, they come again. Resolves to whether more are waiting. */
  async read(handle: Handle, shards?: number[]): Promise<boolean> {
    const { store, coordinator } = this.#context;
    const { writes } = this.#log;
    if (!store.sharing && writes === this.#caughtUpWith) return false;
    await this.#followLeases();
    const positions = this.#positionsIn(shards);
    if (!this.#isEager || performance.now() >= this.#nextSettledReadAt) {
      if (await this.#readSettled(handle, positions)) return true;
      this.#nextSettledReadAt = performance.now() + coordinator.settlingMs / SETTLED_READS_PER_SETTLING;
    }
    if (this.#isEager) await this.#readUnsettled(handle, positions);
    this.#caughtUpWith = writes;
    return false;
  }

  unsavedShards(): number[] {
    return [...this.#positions].filter(([, position]) => this.#needsSaving(position)).map(([shard]) => shard);
  }

  /** Call it when all that was read is done, or say how far that holds. After a crash, the rest is read again. */
  async save(
    shards: number[] = this.unsavedShards(),
    doneThrough?: (shard: number) => SequenceId | undefined,
  ): Promise<void> {
    const moved = this.#positionsIn(shards).map(([shard, position]) => {
      const limit = doneThrough?.(shard);
      return { shard, position, saved: limit ?? position.read, hasUnsavedWork: limit !== undefined };
    });
    if (moved.length === 0) return;
    await this.#log.moveCursors(
      this.#name,
      moved.map(({ shard, saved }) => [shard, saved]),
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
    return hasUnsavedWork || this.#log.dropLine(read) !== this.#log.dropLine(saved);
  }

  async #readSettled(handle: Handle, positions: [number, Position][]): Promise<boolean> {
    const before = this.#context.coordinator.settledBefore();
    const pages = await this.#context.store.scan(
      positions.map(([shard, { read }]) => ({ ...workOf(shard), after: read, before, limit: PAGE_ROWS })),
    );
    const entries = positions.flatMap(([shard, { read, handled }], index) =>
      (pages[index] ?? [])
        .filter(({ key }) => !handled.has(key))
        .map((row) => ({ shard, readAfter: read, ...decodeEntry(row) })),
    );
    if (entries.length > 0) await handle(entries);

    positions.forEach(([, position], index) => {
      const rows = pages[index] ?? [];
      const reached = (rows.length < PAGE_ROWS ? before : undefined) ?? rows.at(-1)?.key ?? "";
      if (reached > position.read) position.read = reached;
      position.hasUnsavedWork ||= rows.length > 0;
      for (const { key } of rows) position.handled.delete(key);
    });
    return pages.some((rows) => rows.length === PAGE_ROWS);
  }

  async #readUnsettled(handle: Handle, positions: [number, Position][]): Promise<void> {
    const { store, clock, coordinator } = this.#context;
    coordinator.checkReady();
    const now = clock();
    const before = sequenceIdAt(now + EAGER_OVERLAP_MS);
    const reads = positions.map(async ([shard, { read, eagerAfter, handled }]) => {
      const entries: ShardEntry[] = [];
      const after = laterText(read, eagerAfter);
      for await (const rows of scanPages(store, { ...workOf(shard), after, before }, PAGE_ROWS)) {
        for (const row of rows)
          if (!handled.has(row.key)) entries.push({ shard, readAfter: read, ...decodeEntry(row) });
      }
      return entries.filter(({ linking }) => linking === undefined);
    });
    const entries = (await Promise.all(reads)).flat();
    if (entries.length > 0) await handle(entries);
    for (const { shard, sequenceId } of entries) this.#positions.get(shard)?.handled.add(sequenceId);
    for (const [, position] of positions) position.eagerAfter = sequenceIdAt(now - EAGER_OVERLAP_MS);
  }

  async #followLeases(): Promise<void> {
    const held = this.#context.coordinator.heldShards();
    for (const shard of this.#positions.keys()) if (!held.includes(shard)) this.#positions.delete(shard);
    const gained = held.filter((shard) => !this.#positions.has(shard));
    if (gained.length === 0) return;
    const cursors = await this.#log.cursors();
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
