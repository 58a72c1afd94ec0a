import { UserError } from "../errors.ts";
import { type Json, sizeOfJson } from "../json.ts";

const BYTES_PER_STEP = 4;

export class TooCostly extends UserError {}

let inForce: Budget | undefined;

/**
 * Limits the loops and the sizes of values in the expressions of a draft or a query, which run on a live server.
 */
export class Budget {
  stepsLeft: number;
  readonly #steps: number;

  constructor(steps: number) {
    this.stepsLeft = steps;
    this.#steps = steps;
  }

  /** Gives back a share of the steps, up to the number that it began with. */
  refill(share = 1): void {
    this.stepsLeft = Math.min(this.stepsLeft + share * this.#steps, this.#steps);
  }

  /** The same function, except that it throws `TooCostly` once the budget is spent. */
  bound<Args extends unknown[], Result>(run: (...args: Args) => Result): (...args: Args) => Result {
    return (...args) => {
      const outer = inForce;
      inForce = this;
      try {
        return run(...args);
      } finally {
        inForce = outer;
      }
    };
  }
}

export function spend(steps: number): void {
  if (!inForce) return;
  inForce.stepsLeft -= steps;
  if (inForce.stepsLeft < 0)
    throw new TooCostly(
      "This is too costly to try. Look for loops inside loops, or a value that keeps doubling.",
    );
}

/**
 * Spends the size of a value that is about to be read `times` over, or that has just been made. A part that occurs twice
 * counts twice: it is cheap to make, but whatever compares or writes the value has to visit both.
 */
export function paidFor<Value extends Json>(value: Value, times = 1): Value {
  if (inForce && (typeof value === "string" || typeof value === "object"))
    spend((times * sizeOfJson(value, inForce.stepsLeft * BYTES_PER_STEP)) / BYTES_PER_STEP);
  return value;
}
