import { TooCostly } from "../../../core/expression/budget.ts";
import { sizeOfJson } from "../../../core/json.ts";

/** A row is turned into text in one step. Many columns can repeat one large value, at no cost to the budget. */
const MAX_ROW_BYTES = 16 * 2 ** 20;

/** Throws `TooCostly` if the row is too large to be sent. */
export function checkedSizeOf(row: object): number {
  const bytes = sizeOfJson(row, MAX_ROW_BYTES);
  if (bytes > MAX_ROW_BYTES)
    throw new TooCostly("One profile's row takes over 16 MB. Ask for fewer or smaller columns.");
  return bytes;
}
