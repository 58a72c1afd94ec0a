import { getOne, type Range, type Store, scanAll } from "../../core/store.ts";

/** One row for each action that waits for events. It holds the time at which the action came into force. */
const ACTIVATIONS: Range = { table: "meta", partition: "debuts" };

/** By the action's key. */
export async function readActivationTimes(store: Store): Promise<Map<string, number>> {
  return new Map((await scanAll(store, ACTIVATIONS)).map(({ key, value }) => [key, Number(value)]));
}

/** Resolves to 0 if no time is recorded. */
export async function readActivationTime(store: Store, actionKey: string): Promise<number> {
  return Number((await getOne(store, { ...ACTIVATIONS, key: actionKey })) ?? 0);
}

/** If another server has recorded a time first, that time stands. */
export async function addActivationTime(store: Store, actionKey: string, time: number): Promise<void> {
  await store.compareAndSet({ ...ACTIVATIONS, key: actionKey }, undefined, String(time));
}

/** Deletes the row only if it still holds `time`. */
export async function removeActivationTime(store: Store, actionKey: string, time: number): Promise<void> {
  await store.compareAndSet({ ...ACTIVATIONS, key: actionKey }, String(time), undefined);
}
