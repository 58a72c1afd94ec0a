import type { Capped } from "../../core/action.ts";
import { type Store, StoreUnavailable } from "../../core/store.ts";
import { assert } from "../../util/assert.ts";
import { pause } from "../../util/sleep.ts";
import type { NamedPerson } from "../identity/identity-resolver.ts";
import { type CapRow, readCapRows } from "../storage/caps.ts";

/** A row keeps at least this many firings, so that a cap that is raised still counts the earlier ones. */
const MIN_KEPT = 20;
const RETRY_WAITS_MS = [10, 50, 200];

export type Holder = Pick<NamedPerson, "id" | "keys">;

/**
 * Enforces the caps of actions and policies. A firing is recorded under the profile's id, and a profile counts the
 * firings of all its keys.
 */
export class Caps {
  readonly #store: Store;
  /** The last call for each row. Calls for one row run one after another, so that only servers race for it. */
  readonly #lastCalls = new Map<string, Promise<unknown>>();

  constructor(store: Store) {
    this.#store = store;
  }

  /** Whether `spend` would succeed now. */
  async hasRoom(capped: Capped, { keys }: Holder, firingId: string, now: number): Promise<boolean> {
    return (
      !capped.cap ||
      placeIn(await readCapRows(this.#store, keys, capped.key), capped, firingId, now) !== "none"
    );
  }

  /** Whether the firing may take a place. Asking again with the same id spends nothing more. */
  spend(capped: Capped, holder: Holder, firingId: string, now: number): Promise<boolean> {
    const { cap, key } = capped;
    if (!cap) return Promise.resolve(true);
    return this.#change(key, holder, async (own, rows) => {
      const place = placeIn(rows, capped, firingId, now);
      if (place !== "free") return place === "held";
      const next = [...own.firings, { id: firingId, time: now }].slice(-Math.max(cap.count, MIN_KEPT));
      return (await own.replace(next)) || undefined;
    });
  }

  /** Gives back the place of a firing that another cap has refused. */
  async release({ cap, key }: Capped, { id }: Holder, firingId: string): Promise<void> {
    if (!cap) return;
    await this.#change(key, { id, keys: [id] }, async (own) => {
      return (await own.replace(own.firings.filter((firing) => firing.id !== firingId))) || undefined;
    });
  }

  /** `attempt` resolves to undefined if another server has changed the row, and is then given the rows again. */
  #change(
    key: string,
    { id, keys }: Holder,
    attempt: (own: CapRow, rows: CapRow[]) => Promise<boolean | undefined>,
  ): Promise<boolean> {
    assert(keys.includes(id), "a profile's id is one of its keys");
    const persist = async (): Promise<boolean> => {
      for (const waitsMs = [...RETRY_WAITS_MS]; ; ) {
        try {
          const rows = await readCapRows(this.#store, keys, key);
          const result = await attempt(rows[keys.indexOf(id)] as CapRow, rows);
          if (result !== undefined) return result;
        } catch (error) {
          // A contended compare-and-set can fail without saying whether it took effect. The retry looks for the firing's id.
          if (!(error instanceof StoreUnavailable) || waitsMs.length === 0) throw error;
          await pause((waitsMs.shift() as number) * (1 + Math.random()));
        }
      }
    };
    const name = id + key;
    const changed = (this.#lastCalls.get(name) ?? Promise.resolve()).then(persist);
    const call: Promise<unknown> = changed
      .catch(() => {})
      .then(() => this.#lastCalls.get(name) === call && this.#lastCalls.delete(name));
    this.#lastCalls.set(name, call);
    return changed;
  }
}

function placeIn(rows: CapRow[], { cap }: Capped, firingId: string, now: number): "held" | "free" | "none" {
  const firings = rows.flatMap((row) => row.firings);
  if (firings.some(({ id }) => id === firingId)) return "held";
  const from = cap?.window?.at(now).from ?? 0;
  return firings.filter(({ time }) => time >= from).length < (cap?.count ?? 0) ? "free" : "none";
}
