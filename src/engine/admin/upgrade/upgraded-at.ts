import { getOne, type RowKey, type Store } from "../../../core/store.ts";

export const UPGRADED_ROW: RowKey = { table: "meta", partition: "installation", key: "upgraded" };

/** When the store was migrated to today's format, or 0 if it was made in it. */
export async function upgradedAt(store: Store): Promise<number> {
  return Number((await getOne(store, UPGRADED_ROW)) ?? 0);
}
