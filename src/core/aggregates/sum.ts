import { toBillionths, toDouble } from "../decimal.ts";
import type { Aggregate } from "./aggregate.ts";

/** The summary is the total in billionths, written as a string because JSON has no big integers. */
export const sum: Aggregate<string> = {
  lift: (value) => toBillionths(value)?.toString(),
  merge: (amounts) => String(amounts.reduce((total, amount) => total + BigInt(amount), 0n)),
  result: (total) => toDouble(BigInt(total)),
};
