import type { Action } from "../../core/action.ts";
import { getOne, type Range, scanAll } from "../../core/store.ts";
import type { Context } from "../context.ts";
import { type SequenceId, timeOfSequenceId } from "../storage/sequence-ids.ts";

/** When each action first waited for events, by its key. */
const DEBUTS: Range = { table: "meta", partition: "debuts" };

export async function recordActivationTimes(
  { store, config, clock, coordinator }: Context,
  time: number = clock(),
): Promise<void> {
  const keys = config.actions.filter(({ on }) => on.type === "event").map(({ key }) => key);
  const recorded = await scanAll(store, DEBUTS);
  for (const key of keys)
    if (!recorded.some((row) => row.key === key))
      await store.compareAndSet({ ...DEBUTS, key }, undefined, String(time));
  // Other servers may still have an action that this one lacks.
  const inUse = [...keys, ...(await coordinator.actionsOfOthers())];
  for (const { key, value } of recorded)
    if (!inUse.includes(key)) await store.compareAndSet({ ...DEBUTS, key }, value, undefined);
}

/** Keeps an action from firing for events that were stored before it was added: in the backlog, or repeated. */
export class ActivationTimes {
  readonly #context: Context;
  readonly #times = new WeakMap<Action, number>();

  constructor(context: Context) {
    this.#context = context;
  }

  async inForceAt(actions: Action[], sequenceId: SequenceId): Promise<Action[]> {
    const { store, coordinator, clock } = this.#context;
    for (const action of actions)
      if (!this.#times.has(action))
        this.#times.set(action, Number((await getOne(store, { ...DEBUTS, key: action.key })) ?? 0));
    // Servers' clocks differ a little, and one that was far ahead must not silence an action.
    return actions.filter((action) => {
      const debut = this.#times.get(action) as number;
      return debut <= timeOfSequenceId(sequenceId) + coordinator.settlingMs || debut > clock();
    });
  }
}
