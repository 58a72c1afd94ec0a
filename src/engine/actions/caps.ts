import type { Action } from "../../core/action.ts";
import { type Store, StoreUnavailable } from "../../core/store.ts";
import { assert } from "../../util/assert.ts";
import { pause } from "../../util/sleep.ts";
import type { NamedPerson } from "../identity/identity-resolver.ts";
import type { CapRow } from "../storage/caps.ts";
import { readCapRows } from "../storage/caps.ts";

/** A row keeps at least this many firings, so that a cap that is raised still counts the earlier ones. */
const MIN_KEPT = 20;
const RETRY_WAITS_MS = [10, 50, 200];

/** Enforces caps. A firing is recorded under the profile's id, and a profile counts the firings of all its keys. */
export class Caps {
  readonly #store: Store;
  /** The last call for each row. Calls for one row run one after another, so that only servers race for it. */
  readonly #lastCalls = new Map<string, Promise<unknown>>();

  constructor(store: Store) {
    this.#store = store;
  }

  /** Whether the action may fire. Asking again with the same id spends nothing more. */
  spend(
    action: Action,
    person: Pick<NamedPerson, "id" | "keys">,
    firingId: string,
    now: number,
  ): Promise<boolean> {
    if (!action.cap) return Promise.resolve(true);
    const name = person.id + action.key;
    const attempt = (waitsMs: number[]): Promise<boolean> =>
      this.#spend(action, person, firingId, now).catch(async (error) => {
        // A contended compare-and-set can fail without saying whether it took effect. The retry looks for the firing's id.
        if (!(error instanceof StoreUnavailable) || waitsMs.length === 0) throw error;
        await pause((waitsMs[0] as number) * (1 + Math.random()));
        return attempt(waitsMs.slice(1));
      });
    const spent = (this.#lastCalls.get(name) ?? Promise.resolve()).then(() => attempt(RETRY_WAITS_MS));
    const call: Promise<unknown> = spent
      .catch(() => {})
      .then(() => this.#lastCalls.get(name) === call && this.#lastCalls.delete(name));
    this.#lastCalls.set(name, call);
    return spent;
  }

  async #spend(
    { cap, key }: Action,
    { id, keys }: Pick<NamedPerson, "id" | "keys">,
    firingId: string,
    now: number,
  ): Promise<boolean> {
    assert(keys.includes(id), "a profile's id is one of its keys");
    const { count = 0, window } = cap ?? {};
    const from = window?.at(now).from ?? 0;
    for (;;) {
      const rows = await readCapRows(this.#store, keys, key);
      const firings = rows.flatMap((row) => row.firings);
      if (firings.some((firing) => firing.id === firingId)) return true;
      if (firings.filter(({ time }) => time >= from).length >= count) return false;
      const own = rows[keys.indexOf(id)] as CapRow;
      const next = [...own.firings, { id: firingId, time: now }].slice(-Math.max(count, MIN_KEPT));
      if (await own.replace(next)) return true;
    }
  }
}
