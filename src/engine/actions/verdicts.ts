import type { RowKey } from "../../core/store.ts";
import type { Entry } from "../queue.ts";

export function occasionOf(anchorKey: string, { fingerprint }: Entry): string {
  return `${anchorKey}/${fingerprint}`;
}

/** What an event fired when a decision was `asked` for, or else `fired` in the background; and whether that has `handled` it. */
export function verdictRow(occasion: string, key: "asked" | "fired" | "handled"): RowKey {
  return { table: "firings", partition: occasion, key };
}
