import type { Json } from "../json.ts";
import type { SortKey } from "../sort-key.ts";

/**
 * How an attribute is computed from events. `lift` turns one input into a summary, `merge` combines summaries, and
 * `result` turns a summary into the attribute's value.
 *
 * A summary is plain JSON, so rollups store it as it is. `merge` must be associative and commutative, and must not
 * change its arguments. That is why stitching two identifiers together moves no data.
 */
export interface Aggregate<Summary = unknown> {
  /** The summary of one input, or undefined to skip the input. `order` is the sort key of the input's event. */
  lift(value: Json, order: SortKey): Summary | undefined;
  /** Given an empty list, it returns the summary of no input. */
  merge(summaries: Summary[]): Summary;
  result(summary: Summary): Json;
  /** For an aggregate whose summary grows with its inputs, so that merging it again for each new event would be slow. */
  running?(summary: Summary): Running<Summary>;
}

/** A summary that is changed in place. */
export interface Running<Summary = unknown> {
  /** Returns false if the input cannot be added in place, in which case this object must not be used again. */
  add(summary: Summary): boolean;
  result(): Json;
}
