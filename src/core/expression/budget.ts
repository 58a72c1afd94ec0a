import { UserError } from "../errors.ts";

export class TooCostly extends UserError {}

let inForce: Budget | undefined;

/**
 * Limits the loops and the growth of values in the expressions of a draft or a query, which run on a live server.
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
