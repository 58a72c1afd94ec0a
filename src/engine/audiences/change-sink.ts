import type { Store } from "../../core/store.ts";
import { Wakeup } from "../../util/wakeup.ts";
import type { Coordinator } from "../coordination/coordinator.ts";
import type { Job } from "../jobs/worker.ts";
import type { FeedChange } from "../storage/changes.ts";
import { readFeedPages, readSentPages, recordSentPages } from "../storage/changes.ts";
import type { EntityTable } from "../storage/entity-table.ts";
import { readStatesOf } from "../storage/shard-states.ts";
import { withEntityNames } from "./named-changes.ts";

/** Resolves once the changes are safe elsewhere, in this order. If it rejects, they are offered again. */
export type SendChanges = (changes: FeedChange[]) => Promise<void>;

interface ChangeSinkParts {
  store: Store;
  coordinator: Coordinator;
  entities: EntityTable;
}

/** Sends each change of the feed on, at least once. */
export class ChangeSink implements Job {
  readonly wakeup = new Wakeup();
  readonly #parts: ChangeSinkParts;
  readonly #send: SendChanges | undefined;

  /** With no `send`, another server does the sending. */
  constructor(parts: ChangeSinkParts, send: SendChanges | undefined) {
    this.#parts = parts;
    this.#send = send;
  }

  async backlog(): Promise<number> {
    return (await this.#unsent([...Array(this.#parts.coordinator.shardCount).keys()])).length;
  }

  async step(): Promise<boolean> {
    const { store, coordinator } = this.#parts;
    if (!this.#send) return false;
    const due = await this.#unsent(coordinator.heldShards());
    for (const { shard, from, before } of due) {
      const pages = await readFeedPages(store, shard, from, before);
      if (pages.length > 0)
        await this.#send(
          await withEntityNames(
            this.#parts.entities,
            pages.flatMap(({ changes }) => changes),
          ),
        );
      const sent = (pages.at(-1)?.number ?? before - 1) + 1;
      await recordSentPages(store, shard, sent);
    }
    return due.length > 0;
  }

  async #unsent(shards: number[]): Promise<Record<"shard" | "from" | "before", number>[]> {
    const { store } = this.#parts;
    const [states, sent] = await Promise.all([readStatesOf(store, shards), readSentPages(store, shards)]);
    return shards
      .map((shard, index) => ({ shard, from: sent[index] ?? 0, before: states[index]?.feedPages ?? 0 }))
      .filter(({ from, before }) => from < before);
  }
}
