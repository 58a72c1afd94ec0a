/**
 * Throws unless `condition` holds. It is for invariants, which only a bug can break, and never for bad input.
 * The message states the invariant, such as "a commit holds at least one event".
 */
export function assert(condition: unknown, invariant: string): asserts condition {
  if (!condition) throw new Error(`Broken invariant: ${invariant}`);
}
