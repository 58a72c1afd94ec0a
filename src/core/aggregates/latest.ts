import { laterText } from "../json.ts";
import type { SortKey } from "../sort-key.ts";
import type { Aggregate } from "./aggregate.ts";

/** The sort key of the latest input, which is where `since` starts. With no input it is the empty string. */
export const latest: Aggregate<SortKey> = {
  lift: (_value, order) => order,
  merge: (orders) => orders.reduce(laterText, ""),
  result: (order) => order,
};
