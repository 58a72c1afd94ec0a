import type { Row } from "../../core/store.ts";

export interface PageRequest {
  limit: number;
  /** The `next` of the page before. */
  cursor?: string | undefined;
}

export interface Page<Item> {
  items: Item[];
  next: string | undefined;
}

/** Makes a page from a scan that asked for one row more than the limit. */
export function pageOf<Item>(rows: Row[], limit: number, itemOf: (row: Row) => Item): Page<Item> {
  return {
    items: rows.slice(0, limit).map(itemOf),
    next: rows.length > limit ? rows[limit - 1]?.key : undefined,
  };
}
