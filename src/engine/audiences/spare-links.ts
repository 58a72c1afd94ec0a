import type { KeyOf } from "../../core/identity/identifier.ts";
import { compareText } from "../../core/json.ts";
import type { Mutation } from "../../core/store.ts";
import { groupBy } from "../../util/groups.ts";
import type { Surroundings } from "../identity/link-reader.ts";
import type { Erased } from "../storage/erasures.ts";
import { linkRemoval } from "../storage/links.ts";

/**
 * The mutations that delete the spare rows of a key's outgoing links. A writer adds another row whenever it does not
 * remember the link, as after a restart. That write also requests the recompute that calls this.
 *
 * Two rows of a link may stay. The earliest gives its time, and the first to be written shows other updates that the
 * link is not new.
 */
export function spareLinkRemovals(
  { erased, keyOf }: { erased: Erased; keyOf: KeyOf },
  key: string,
  { rows, linked }: Surroundings,
  keptFrom: number,
): Mutation[] {
  if (rows.length === linked.length) return [];
  const outgoing = rows.filter(({ kind }) => kind === "outgoing");
  return [...groupBy(outgoing, ({ other }) => other)].flatMap(([other, copies]) => {
    // A row that a purge may be about to delete does not make the later rows spare.
    const safeFrom = Math.max(keptFrom, erased.timeOf(key), erased.timeOf(keyOf(other)));
    const safe = copies.filter(({ time = 0 }) => time >= safeFrom);
    const [firstWritten] = safe.toSorted((a, b) => compareText(a.madeIn, b.madeIn));
    return safe.slice(1).flatMap((row) => (row === firstWritten ? [] : linkRemoval(key, row)));
  });
}
