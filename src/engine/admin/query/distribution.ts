import type { Subject } from "../../../core/config/definitions.ts";
import type { Column } from "../../../core/config/question.ts";
import type { Json, JsonObject } from "../../../core/json.ts";
import { isoTime } from "../../../core/timestamp.ts";

/** The numbers or times in one column. Exact percentiles need them all, at eight bytes each. */
export class Distribution {
  readonly column: Column;
  readonly #values: number[] = [];

  constructor(column: Column) {
    this.column = column;
  }

  add(subject: Subject): void {
    const value = this.column.valueFor(subject);
    if (typeof value === "number") this.#values.push(value);
    else if (this.column.type === "time" && typeof value === "string") this.#values.push(Date.parse(value));
  }

  /** For each percentage, the smallest value that at least this share of the values do not exceed. */
  percentiles(percentages: number[]): JsonObject {
    const sorted = Float64Array.from(this.#values).sort();
    const valueAt = (percentage: number): Json => {
      const value = sorted[Math.max(Math.ceil((percentage * sorted.length) / 100) - 1, 0)];
      if (value === undefined) return null;
      return this.column.type === "time" ? isoTime(value) : value;
    };
    return Object.fromEntries(percentages.map((percentage) => [percentage, valueAt(percentage)]));
  }
}
