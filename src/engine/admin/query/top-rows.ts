import { TooCostly } from "../../../core/expression/budget.ts";
import { compareText, type Json, type JsonObject } from "../../../core/json.ts";
import { checkedSizeOf } from "./row-size.ts";

const MAX_KEPT_BYTES = 64 * 2 ** 20;
const TYPE_ORDER = ["number", "string", "boolean", "object"];

interface Place {
  value: Json;
  id: string;
}

/** Keeps the first rows in the order of a value. Null comes last in both directions, and a tie goes to the smaller id. */
export class TopRows {
  readonly #limit: number;
  readonly #sign: number;
  readonly #kept: (Place & { row: JsonObject; bytes: number })[] = [];
  #bytes = 0;

  constructor(limit: number, isDescending: boolean) {
    this.#limit = limit;
    this.#sign = isDescending ? -1 : 1;
  }

  /** `rowOf` is called only if the row is among the first so far. */
  offer(place: Place, rowOf: () => JsonObject): void {
    const kept = this.#kept;
    let [low, high] = [0, kept.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.#compare(kept[middle] as Place, place) < 0) low = middle + 1;
      else high = middle;
    }
    if (low >= this.#limit) return;
    const row = rowOf();
    const bytes = checkedSizeOf(row);
    kept.splice(low, 0, { ...place, row, bytes });
    this.#bytes += bytes - (kept.length > this.#limit ? (kept.pop()?.bytes ?? 0) : 0);
    if (this.#bytes > MAX_KEPT_BYTES)
      throw new TooCostly(
        "These rows take over 64 MB. Ask for fewer rows or smaller columns, or use an export.",
      );
  }

  rows(): JsonObject[] {
    return this.#kept.map(({ row }) => row);
  }

  #compare(a: Place, b: Place): number {
    const byValue =
      a.value === null || b.value === null
        ? Number(a.value === null) - Number(b.value === null)
        : this.#sign * compareValues(a.value, b.value);
    return byValue || compareText(a.id, b.id);
  }
}

function compareValues(a: Json, b: Json): number {
  if (typeof a !== typeof b) return TYPE_ORDER.indexOf(typeof a) - TYPE_ORDER.indexOf(typeof b);
  if (typeof a === "object") return compareText(JSON.stringify(a), JSON.stringify(b));
  return typeof a === "string" ? compareText(a, b as string) : Number(a) - Number(b);
}
