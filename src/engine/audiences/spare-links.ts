import type { Identifier, KeyOf } from "../../core/identity/identifier.ts";
import type { Mutation } from "../../core/store.ts";
import type { Surroundings } from "../identity/link-reader.ts";
import type { Erased } from "../storage/erasures.ts";
import { linkRemoval } from "../storage/links.ts";

/**
 * The mutations that delete all but the earliest row of each of a key's outgoing links. A writer adds another row
 * whenever it does not remember the link, as after a restart. That write also requests the recompute that calls this.
 */
export function spareLinkRemovals(
  { erased, keyOf }: { erased: Erased; keyOf: KeyOf },
  key: string,
  { rows, linked }: Surroundings,
  keptFrom: number,
): Mutation[] {
  if (rows.length === linked.length) return [];
  const spare: Mutation[] = [];
  const held = new Set<Identifier>();
  for (const row of rows) {
    const { kind, other, time = 0 } = row;
    if (kind !== "outgoing") continue;
    if (held.has(other)) spare.push(linkRemoval(key, row));
    // A row that a purge may be about to delete does not make the later rows spare.
    else if (time >= Math.max(keptFrom, erased.timeOf(key), erased.timeOf(keyOf(other)))) held.add(other);
  }
  return spare;
}
