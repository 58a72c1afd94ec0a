import type { Action } from "../../core/action.ts";
import { shortHash } from "../../core/measure.ts";
import type { RowKey, Store } from "../../core/store.ts";
import type { Context } from "../context.ts";

// When each action first waited for events, so that a repeat of an earlier one does not fire it.

export async function recordDebuts({ store, config, clock }: Context): Promise<void> {
  const rows = config.actions.filter(({ on }) => on.type === "event").map(debutRow);
  const times = await store.get(rows);
  for (const [index, row] of rows.entries())
    if (times[index] === undefined) await store.compareAndSet(row, undefined, String(clock()));
}

export async function inForceAt(store: Store, actions: Action[], time: number): Promise<Action[]> {
  const debuts = await store.get(actions.map(debutRow));
  return actions.filter((_, index) => Number(debuts[index] ?? 0) <= time);
}

function debutRow({ name, summary }: Action): RowKey {
  return { table: "meta", partition: "debuts", key: shortHash([name, summary.on]) };
}
