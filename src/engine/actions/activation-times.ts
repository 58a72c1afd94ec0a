import type { Action } from "../../core/action.ts";
import type { Config } from "../../core/config/config.ts";
import type { Store } from "../../core/store.ts";
import type { Coordinator } from "../coordination/coordinator.ts";
import {
  addActivationTime,
  readActivationTime,
  readActivationTimes,
  removeActivationTime,
} from "../storage/activation-times.ts";
import type { Clock } from "../storage/sequence-ids.ts";
import { type SequenceId, timeOfSequenceId } from "../storage/sequence-ids.ts";

interface ActivationParts {
  store: Store;
  config: Config;
  clock: Clock;
  coordinator: Coordinator;
}

/** Records when each action that waits for events came into force, and forgets the actions that no server has. */
export async function recordActivationTimes(
  { store, config, clock, coordinator }: ActivationParts,
  time: number = clock(),
): Promise<void> {
  const keys = config.actions.filter(({ on }) => on.type === "event").map(({ key }) => key);
  const recorded = await readActivationTimes(store);
  for (const key of keys) if (!recorded.has(key)) await addActivationTime(store, key, time);
  // Other servers may still have an action that this one lacks.
  const inUse = [...keys, ...(await coordinator.keysOfOthers())];
  for (const [key, activatedAt] of recorded)
    if (!inUse.includes(key)) await removeActivationTime(store, key, activatedAt);
}

/** Keeps a new action from firing for older events, whether they are still in the backlog or are sent again. */
export class ActivationTimes {
  readonly #parts: ActivationParts;
  readonly #times = new WeakMap<Action, number>();

  constructor(parts: ActivationParts) {
    this.#parts = parts;
  }

  async inForceAt(actions: Action[], sequenceId: SequenceId): Promise<Action[]> {
    const { store, coordinator, clock } = this.#parts;
    for (const action of actions)
      if (!this.#times.has(action)) this.#times.set(action, await readActivationTime(store, action.key));
    // The settling time allows for clocks that differ a little. A time in the future came from a clock that was far
    // ahead, and must not silence the action.
    return actions.filter((action) => {
      const activatedAt = this.#times.get(action) as number;
      return activatedAt <= timeOfSequenceId(sequenceId) + coordinator.settlingMs || activatedAt > clock();
    });
  }
}
