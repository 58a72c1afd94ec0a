import type { Mutation, Store } from "../../core/store.ts";
import { type RecordMark, syncKeyOf } from "../../core/sync.ts";
import { isoTime } from "../../core/timestamp.ts";
import { groupsOf } from "../../util/groups.ts";
import { type FeedChange, feedPageRow } from "./changes.ts";
import { memberRow } from "./members.ts";
import type { ShardState } from "./shard-states.ts";
import { recordLogRow } from "./sync-queues.ts";
import { addTimer, type TimerKind } from "./timers.ts";
import { Transaction } from "./transaction.ts";
import type { WorkItem } from "./work-item.ts";

const CHANGES_PER_PAGE = 100;

/** One step of a shard. */
export class ShardTransaction extends Transaction<ShardState> {
  /** These are posted to the work log before the step is committed. */
  readonly requests: WorkItem[] = [];
  readonly afterCommit: (() => void)[] = [];
  readonly #shard: number;
  readonly #time: string;
  readonly #changes: Omit<FeedChange, "id">[] = [];
  readonly #sizes: Map<string, number>;
  /** For each sync's key, the profiles whose record has changed. */
  readonly #changedRecords = new Map<string, Set<string>>();

  constructor(store: Store, shard: number, state: ShardState, now: number) {
    const { deliveries, deliveryTimers, recordLogs } = state;
    super(
      store,
      {
        ...state,
        deliveries: { ...deliveries },
        deliveryTimers: { ...deliveryTimers },
        recordLogs: { ...recordLogs },
      },
      now,
    );
    this.#shard = shard;
    this.#sizes = new Map(state.sizes);
    this.#time = isoTime(now);
  }

  /** Adds a change to the feed, and updates the audience's member list and size to match. */
  announce(change: Omit<FeedChange, "id" | "time">): void {
    const { type, profile, audience, into, cause } = change;
    const time = this.#time;
    this.#changes.push({ type, profile, audience, into, cause, time });
    this.reserveRow();
    if (audience === null) return;
    this.set(memberRow(audience, profile), type === "entered" ? time : undefined);
    this.#sizes.set(audience, (this.#sizes.get(audience) ?? 0) + (type === "entered" ? 1 : -1));
  }

  /** Timers are never cancelled. Whatever handles one checks whether it is still wanted. */
  setTimer(time: number, kind: TimerKind, id: string): void {
    this.write(addTimer(this.#shard, this.state, time, kind, id));
  }

  /** Tells each sync whose record a profile gains or loses. */
  noteRecords(profileId: string, before: RecordMark[], after: RecordMark[]): void {
    for (const mark of before.concat(after)) {
      if (before.includes(mark) && after.includes(mark)) continue;
      const syncKey = syncKeyOf(mark);
      this.#changedRecords.set(
        syncKey,
        (this.#changedRecords.get(syncKey) ?? new Set<string>()).add(profileId),
      );
    }
  }

  /** Completes the shard's new state, and returns the step's rows. */
  override finish(): Mutation[] {
    const { state } = this;
    state.sizes = [...this.#sizes].filter(([, size]) => size !== 0);
    for (const [syncKey, ids] of this.#changedRecords) {
      for (const page of groupsOf([...ids], CHANGES_PER_PAGE)) {
        const log = state.recordLogs[syncKey] ?? { pages: 0, ids: 0 };
        this.set(recordLogRow(syncKey, this.#shard, log.pages), JSON.stringify(page));
        state.recordLogs[syncKey] = { pages: log.pages + 1, ids: log.ids + page.length };
      }
    }
    const latestPages = new Map(state.latestPages);
    const pages = groupsOf(this.#changes, CHANGES_PER_PAGE).map((changes) =>
      feedPageRow(this.#shard, state.feedPages++, changes, latestPages),
    );
    state.latestPages = [...latestPages];
    return [...super.finish(), ...pages];
  }
}
