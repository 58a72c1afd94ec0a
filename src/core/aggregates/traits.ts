import { joined } from "../../util/groups.ts";
import { compareText, isObject, type Json } from "../json.ts";
import type { SortKey } from "../sort-key.ts";
import type { Aggregate } from "./aggregate.ts";

const MAX_TRAITS = 1000;

export type Setting = [key: string, value: Json, order: SortKey];

/**
 * A trait that was set to null stays in the summary. Otherwise a merge would bring back an older value from another
 * device.
 */
export const traits: Aggregate<Setting[]> = {
  lift: (sent, order) =>
    isObject(sent) ? Object.entries(sent).map(([key, value]): Setting => [key, value, order]) : undefined,
  merge(parts) {
    const latest = new Map<string, Setting>();
    for (const setting of joined(parts)) {
      if (setting[2] > (latest.get(setting[0])?.[2] ?? "")) latest.set(setting[0], setting);
    }
    return [...latest.values()]
      .sort((a, b) => compareText(b[2], a[2]) || compareText(a[0], b[0]))
      .slice(0, MAX_TRAITS);
  },
  result: (settings) =>
    Object.fromEntries(settings.filter(([, value]) => value !== null).sort(([a], [b]) => compareText(a, b))),
};
