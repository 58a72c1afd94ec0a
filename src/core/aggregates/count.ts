import type { Aggregate } from "./aggregate.ts";

export const count: Aggregate<number> = {
  lift: () => 1,
  merge: (counts) => counts.reduce((total, each) => total + each, 0),
  result: (total) => total,
};
