import { toBillionths, toDouble } from "../decimal.ts";
import type { Aggregate } from "./aggregate.ts";

export const min = extreme(Math.min);
export const max = extreme(Math.max);

/** The summary can be a double, because a double holds 15 digits exactly and nothing is added up here. */
function extreme(pick: (a: number, b: number) => number): Aggregate<number | null> {
  return {
    lift(value) {
      const amount = toBillionths(value);
      return amount === undefined ? undefined : toDouble(amount);
    },
    merge: (values) => values.reduce((a, b) => (a === null || b === null ? (a ?? b) : pick(a, b)), null),
    result: (value) => value,
  };
}
