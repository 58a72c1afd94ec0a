import { type Range, type Store, scanAll } from "../../core/store.ts";
import type { Context } from "../context.ts";
import type { Job } from "../jobs/worker.ts";
import { type Change, feedPages } from "./feed.ts";
import { readShardStates } from "./journal.ts";

const SENT: Range = { table: "meta", partition: "sent" };

/** Resolves once the changes are safe elsewhere, in this order. If it rejects, they are offered again. */
export type SendChanges = (changes: Change[]) => Promise<void>;

/** How many pages of each shard's feed have been sent. */
export async function sentPages(store: Store): Promise<Map<number, number>> {
  return new Map((await scanAll(store, SENT)).map(({ key, value }) => [Number(key), Number(value)]));
}

/** Hands on the feed, at least once. */
export class ChangeSink implements Job {
  readonly #context: Context;
  readonly #send: SendChanges | undefined;

  /** With no `send`, another server does the sending. */
  constructor(context: Context, send: SendChanges | undefined) {
    this.#context = context;
    this.#send = send;
  }

  async backlog(): Promise<number> {
    return (await this.#unsent()).length;
  }

  async step(): Promise<boolean> {
    const { store, coordinator } = this.#context;
    if (!this.#send) return false;
    const due = (await this.#unsent()).filter(({ shard }) => coordinator.heldShards().includes(shard));
    for (const { shard, from, before } of due) {
      const pages = await feedPages(store, shard, from, before);
      if (pages.length > 0) await this.#send(pages.flatMap(({ changes }) => changes));
      const sent = (pages.at(-1)?.number ?? before - 1) + 1;
      await store.write([{ ...SENT, key: String(shard), value: String(sent), version: sent }]);
    }
    return due.length > 0;
  }

  async #unsent(): Promise<Record<"shard" | "from" | "before", number>[]> {
    const [ledgers, sent] = await Promise.all([
      readShardStates(this.#context),
      sentPages(this.#context.store),
    ]);
    return ledgers
      .map((ledger, shard) => ({ shard, from: sent.get(shard) ?? 0, before: ledger.feedPages }))
      .filter(({ from, before }) => from < before);
  }
}
