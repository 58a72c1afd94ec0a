import { hash } from "node:crypto";
import type { Action } from "../../core/action.ts";
import type { Store } from "../../core/store.ts";
import { type CapRow, readCapRows } from "../storage/caps.ts";
import type { Holder } from "./caps.ts";

const HELD_OUT = "held_out";
const TREATED = "treated";

export interface Arm {
  isHeldOut: boolean;
  /** Makes the draw stand from now on, unless an earlier one does. Call it only once the action is sure to fire. */
  record(): Promise<unknown>;
}

/**
 * A person's arm of an action's holdout. It is kept like a cap's single firing, so it follows merges, erasures and
 * backups as caps do. A draw depends only on the profile's id, so two servers that race draw alike.
 */
export async function armOf(
  store: Store,
  { key, name, holdout }: Action,
  { id, keys }: Holder,
  now: number,
): Promise<Arm> {
  if (holdout === undefined) return { isHeldOut: false, record: async () => {} };
  const rows = await readCapRows(store, keys, `arm ${key}`);
  const [first] = rows
    .flatMap(({ firings }) => firings)
    .sort((a, b) => a.time - b.time || Number(b.id === HELD_OUT) - Number(a.id === HELD_OUT));
  if (first) return { isHeldOut: first.id === HELD_OUT, record: async () => {} };
  const draw = Number.parseInt(hash("sha256", `holdout ${name} ${id}`).slice(0, 8), 16) / 2 ** 32;
  const isHeldOut = draw * 100 < holdout;
  const own = rows[keys.indexOf(id)] as CapRow;
  return { isHeldOut, record: () => own.replace([{ id: isHeldOut ? HELD_OUT : TREATED, time: now }]) };
}
