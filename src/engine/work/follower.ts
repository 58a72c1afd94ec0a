import type { Context } from "../context.ts";
import type { Stamp } from "../stamps.ts";
import { decodeEntry, type WorkEntry, type WorkLog, workOf } from "./work-log.ts";

const PAGE_ROWS = 64;

interface Position {
  read: Stamp;
  saved: Stamp;
  hasUnsavedWork: boolean;
}

/** Reads the work log of the shards that this server holds, as far as it has settled. */
export class Follower {
  readonly #context: Context;
  readonly #log: WorkLog;
  readonly #name: string;
  readonly #positions = new Map<number, Position>();
  #caughtUpWith: number | undefined;

  constructor(context: Context, log: WorkLog, name: string) {
    this.#context = context;
    this.#log = log;
    this.#name = name;
    log.register(name);
  }

  /** Hands on the next entries; if that fails, they come again. Resolves to whether more are waiting. */
  async read(handle: (entries: WorkEntry[]) => Promise<void>): Promise<boolean> {
    const { store, fleet } = this.#context;
    const { writes } = this.#log;
    if (!store.sharing && writes === this.#caughtUpWith) return false;
    await this.#followLeases();
    const before = fleet.settledBefore();
    const positions = [...this.#positions];
    const pages = await store.scan(
      positions.map(([shard, { read }]) => ({ ...workOf(shard), after: read, before, limit: PAGE_ROWS })),
    );
    if (pages.some((rows) => rows.length > 0)) await handle(pages.flat().map(decodeEntry));

    positions.forEach(([, position], index) => {
      const rows = pages[index] ?? [];
      const reached = (rows.length < PAGE_ROWS ? before : undefined) ?? rows.at(-1)?.key ?? "";
      if (reached > position.read) position.read = reached;
      position.hasUnsavedWork ||= rows.length > 0;
    });
    const hasMore = pages.some((rows) => rows.length === PAGE_ROWS);
    if (!hasMore) this.#caughtUpWith = writes;
    return hasMore;
  }

  /** Call it when all that was read is done. After a crash, the rest is read again. */
  async save(): Promise<void> {
    const log = this.#log;
    const moved = [...this.#positions].filter(
      ([, { read, saved, hasUnsavedWork }]) => hasUnsavedWork || log.dropLine(read) !== log.dropLine(saved),
    );
    if (moved.length === 0) return;
    await log.moveCursors(
      this.#name,
      moved.map(([shard, { read }]) => [shard, read]),
    );
    for (const [, position] of moved)
      Object.assign(position, { saved: position.read, hasUnsavedWork: false });
  }

  async #followLeases(): Promise<void> {
    const held = this.#context.fleet.heldShards();
    for (const shard of this.#positions.keys()) if (!held.includes(shard)) this.#positions.delete(shard);
    const gained = held.filter((shard) => !this.#positions.has(shard));
    if (gained.length === 0) return;
    const cursors = await this.#log.cursors();
    for (const shard of gained) {
      const saved = cursors(this.#name, shard);
      this.#positions.set(shard, { read: saved, saved, hasUnsavedWork: false });
    }
  }
}
