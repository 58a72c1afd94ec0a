import type { Json } from "../json.ts";
import type { SortKey } from "../sort-key.ts";

/**
 * A summary is plain JSON, so rollups store it as it is. `merge` must be associative and commutative,
 * and leave its arguments alone: that is why stitching two identifiers together moves no data.
 */
export interface Aggregate<Summary = unknown> {
  /** The summary of one input, or undefined to skip it. */
  lift(value: Json, order: SortKey): Summary | undefined;
  /** Given none, the summary of no input. */
  merge(summaries: Summary[]): Summary;
  result(summary: Summary): Json;
}
