import { joined } from "../../util/groups.ts";
import { compareText, type Json, valueKey } from "../json.ts";
import type { SortKey } from "../sort-key.ts";
import type { Aggregate } from "./aggregate.ts";

type Entry = [order: SortKey, value: Json];

export interface ListOptions {
  limit: number;
  order: "newest" | "oldest";
  unique: boolean;
}

export function list({ limit, order, unique }: ListOptions): Aggregate<Entry[]> {
  const direction = order === "oldest" ? 1 : -1;
  return {
    lift: (value, place) => [[place, value]],
    merge(lists) {
      const kept = new Map<string, Entry>();
      for (const entry of joined(lists).sort(([a], [b]) => direction * compareText(a, b))) {
        if (kept.size === limit) break;
        const key = unique ? valueKey(entry[1]) : entry[0];
        if (!kept.has(key)) kept.set(key, entry);
      }
      return [...kept.values()];
    },
    result: (entries) => entries.map(([, value]) => value),
  };
}

export const first = single("oldest");
export const last = single("newest");

function single(order: ListOptions["order"]): Aggregate<Entry[]> {
  return { ...list({ limit: 1, order, unique: false }), result: (entries) => entries[0]?.[1] ?? null };
}
