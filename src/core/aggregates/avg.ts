import { mean } from "../decimal.ts";
import type { Aggregate } from "./aggregate.ts";
import { count } from "./count.ts";
import { sum } from "./sum.ts";

export const avg: Aggregate<[total: string, inputs: number]> = {
  lift(value, order) {
    const amount = sum.lift(value, order);
    return amount === undefined ? undefined : [amount, 1];
  },
  merge: (parts) => [
    sum.merge(parts.map(([total]) => total)),
    count.merge(parts.map(([, inputs]) => inputs)),
  ],
  result: ([total, inputs]) => (inputs === 0 ? null : mean(BigInt(total), inputs)),
};
