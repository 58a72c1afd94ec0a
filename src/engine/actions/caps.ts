import type { Action } from "../../core/action.ts";
import { UUID } from "../../core/identity/identifier.ts";
import { getOne, type RowKey, type Store, StoreUnavailable, scanAll } from "../../core/store.ts";
import { pause } from "../../util/sleep.ts";
import type { NamedPerson } from "../identity/identity-resolver.ts";

/** More than most caps need, so that one that is raised still counts what came before. */
const MIN_KEPT = 20;
const RETRY_WAITS_MS = [10, 50, 200];

type Firing = [id: string, time: number];

/** A capped action's firings, in one row for each profile id. A profile counts those of all its keys. */
export class Caps {
  readonly #store: Store;
  /** Calls for one row take turns here, so only servers race for it. */
  readonly #turns = new Map<string, Promise<unknown>>();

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
        // A compare-and-set under contention can end in doubt. The firing's id then settles it.
        if (!(error instanceof StoreUnavailable) || waitsMs.length === 0) throw error;
        await pause((waitsMs[0] as number) * (1 + Math.random()));
        return attempt(waitsMs.slice(1));
      });
    const spent = (this.#turns.get(name) ?? Promise.resolve()).then(() => attempt(RETRY_WAITS_MS));
    const turn: Promise<unknown> = spent
      .catch(() => {})
      .then(() => this.#turns.get(name) === turn && this.#turns.delete(name));
    this.#turns.set(name, turn);
    return spent;
  }

  /** Makes the firings that are recorded for one key count for another too. */
  async copy(fromKey: string, toKey: string): Promise<void> {
    for (const { key, value } of await scanAll(this.#store, { table: "firings", partition: fromKey })) {
      await this.#change({ table: "firings", partition: toKey, key }, (own) => [
        ...new Map([...decode(value), ...own]),
      ]);
    }
  }

  /** Brings every firing that is dated in the future back to now. */
  async backdate(now: number): Promise<void> {
    for await (const rows of this.#store.walk("firings")) {
      for (const { partition, key, value } of rows) {
        if (!UUID.test(partition) || decode(value).every(([, time]) => time <= now)) continue;
        await this.#change({ table: "firings", partition, key }, (own) =>
          own.map(([id, time]) => [id, Math.min(time, now)]),
        );
      }
    }
  }

  async #change(row: RowKey, change: (firings: Firing[]) => Firing[]): Promise<void> {
    for (;;) {
      const stored = await getOne(this.#store, row);
      if (await this.#store.compareAndSet(row, stored, JSON.stringify(change(decode(stored))))) return;
    }
  }

  async #spend(
    { cap, key }: Action,
    { id, keys }: Pick<NamedPerson, "id" | "keys">,
    firingId: string,
    now: number,
  ): Promise<boolean> {
    const rowOf = (partition: string): RowKey => ({ table: "firings", partition, key });
    const { count = 0, window } = cap ?? {};
    const from = window?.at(now).from ?? 0;
    for (;;) {
      const values = await this.#store.get(keys.map(rowOf));
      const firings = values.flatMap(decode);
      if (firings.some(([each]) => each === firingId)) return true;
      if (firings.filter(([, time]) => time >= from).length >= count) return false;
      const own = values[keys.indexOf(id)];
      const next = [...decode(own), [firingId, now]].slice(-Math.max(count, MIN_KEPT));
      if (await this.#store.compareAndSet(rowOf(id), own, JSON.stringify(next))) return true;
    }
  }
}

function decode(value: string | undefined): Firing[] {
  return JSON.parse(value ?? "[]");
}
