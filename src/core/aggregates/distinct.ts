import { joined } from "../../util/groups.ts";
import { valueKey } from "../json.ts";
import type { Aggregate } from "./aggregate.ts";

export const distinct: Aggregate<string[]> = {
  lift: (value) => [valueKey(value)],
  merge: (keys) => [...new Set(joined(keys))],
  result: (keys) => keys.length,
  running(keys) {
    const seen = new Set(keys);
    return {
      add(more) {
        for (const key of more) seen.add(key);
        return true;
      },
      result: () => seen.size,
    };
  },
};
