import { UserError } from "../errors.ts";

export class TooCostly extends UserError {}

let inForce: Budget | undefined;

/**
 * Limits the loops and the growth of values in a draft's expressions, which run on a live server while they are
 * typed.
 */
export class Budget {
  stepsLeft: number;

  constructor(steps: number) {
    this.stepsLeft = steps;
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
