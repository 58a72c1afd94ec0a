import type { NameBits } from "../../core/name-bits.ts";
import type { RowKey } from "../../core/store.ts";
import { groupBy, mapAtMost } from "../../util/groups.ts";
import type { Transition } from "../audiences/publish.ts";
import type { ShardTransaction } from "../audiences/shard-transaction.ts";
import type { Context } from "../context.ts";
import type { ProfileSnapshot } from "../profiles/profile-snapshot.ts";
import { type Entry, EventLog } from "../storage/event-log.ts";
import { timeOfSequenceId } from "../storage/sequence-ids.ts";
import type { ActionEvaluator } from "./action-evaluator.ts";
import type { Outbox } from "./outbox.ts";
import { mentionRows, occasionOf, verdictOf, verdictRow } from "./verdicts.ts";

const PARALLEL_ANCHORS = 8;
/** A first copy that is this new may never have been acknowledged, or handled. An older one has had its turn. */
const RETRY_SPAN_MS = 600_000;

/** Fires the actions that have webhooks, in the background. */
export class Trigger {
  /** Of the events that can fire one. */
  readonly names: NameBits;
  /** Of the events that can move a profile in or out of an audience that fires one. */
  readonly transitionNames: NameBits;
  readonly #context: Context;
  readonly #judge: ActionEvaluator;

  constructor(context: Context, judge: ActionEvaluator) {
    this.#context = context;
    this.#judge = judge;
    this.names = context.config.actions.reduce(
      (bits, { on, webhook }) => (webhook && on.type === "event" ? bits | on.names : bits),
      0,
    );
    this.transitionNames = context.config.definitions.audiences
      .filter(({ name }) =>
        context.config.actions.some(({ on }) => on.type !== "event" && on.audience === name),
      )
      .reduce((bits, { names }) => bits | names, 0);
  }

  async onTransition(
    draft: ShardTransaction,
    outbox: Outbox,
    { type, audience, cause, occasion }: Transition,
    observation: ProfileSnapshot,
  ): Promise<void> {
    const isBackfill = cause === "definition" || cause === "import";
    const actions = this.#context.config.actions.filter(
      ({ on, backfill }) => on.type === type && on.audience === audience && (backfill || !isBackfill),
    );
    if (actions.length === 0) return;
    const fired = await this.#judge.fire(actions, occasion, observation);
    await outbox.post(draft, observation.person.id, occasion, observation, fired);
  }

  /** Takes rows of queues, in order, until the step is full. Resolves to how many it has done. */
  async onEvents(draft: ShardTransaction, outbox: Outbox, rows: RowKey[]): Promise<number> {
    const { store } = this.#context;
    if (rows.length === 0) return 0;
    const values = await store.get(rows);
    const candidates = rows.flatMap(({ partition: anchorKey, key }, index) =>
      new EventLog(store, anchorKey)
        .entriesIn({ key, value: values[index] ?? "[]" })
        .filter(({ event }) => this.#judge.actionsOn(event).some(({ webhook }) => webhook))
        .map((entry) => ({ anchorKey, entry, index })),
    );
    const handled = await draft.get(
      candidates.map(({ anchorKey, entry }) => verdictRow(occasionOf(anchorKey, entry), "handled")),
    );
    const waiting = candidates.filter((_, index) => handled[index] === undefined);

    let done = rows.length;
    await mapAtMost(
      [...groupBy(waiting, ({ anchorKey }) => anchorKey)],
      PARALLEL_ANCHORS,
      async ([anchorKey, share]) => {
        const hearing = draft.isFull
          ? undefined
          : await this.#judge.hear(
              anchorKey,
              share.map(({ entry }) => entry.fingerprint),
            );
        for (const { entry, index } of share) {
          if (draft.isFull) done = Math.min(done, index);
          const first = draft.isFull ? undefined : hearing?.firstCopies.get(entry.fingerprint);
          if (
            !hearing ||
            !first ||
            timeOfSequenceId(entry.sequenceId) - timeOfSequenceId(first.sequenceId) > RETRY_SPAN_MS
          )
            continue;
          hearing.firstCopies.delete(entry.fingerprint);
          await this.#onEvent(draft, outbox, anchorKey, first, hearing.observation);
        }
      },
    );
    return done;
  }

  async #onEvent(
    draft: ShardTransaction,
    outbox: Outbox,
    anchorKey: string,
    first: Entry,
    observation: ProfileSnapshot,
  ): Promise<void> {
    const { event } = first;
    const occasion = occasionOf(anchorKey, first);
    const actions = await this.#judge.actionsFor(first);
    const fired = event.askedBy
      ? await this.#judge.answer(actions, occasion, observation, event)
      : await this.#judge.fire(actions, occasion, observation, event);
    draft.set(verdictRow(occasion, "handled"), "");
    if (!event.askedBy && fired.length > 0) {
      const verdict = verdictOf(fired, observation);
      for (const row of mentionRows(anchorKey, verdict.keys)) draft.prepare(row);
      draft.prepare({ ...verdictRow(occasion, "fired"), value: JSON.stringify(verdict) });
    }
    await outbox.post(draft, anchorKey, occasion, observation, fired);
  }
}
