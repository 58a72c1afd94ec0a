import type { Config } from "../../core/config/config.ts";
import type { Identifier, KeyOf } from "../../core/identity/identifier.ts";
import type { Mutation } from "../../core/store.ts";
import type { LinkReader } from "../identity/link-reader.ts";
import type { Erased } from "../storage/erasures.ts";
import { linkRemoval } from "../storage/links.ts";
import type { Clock } from "../storage/sequence-ids.ts";
import type { MutationWriter } from "../storage/tables.ts";

interface SpareLinkParts {
  store: MutationWriter;
  config: Config;
  clock: Clock;
  erased: Erased;
  keyOf: KeyOf;
}

/**
 * Deletes all but the earliest row of each outgoing link that `links` has read. A writer adds another row whenever it
 * does not remember the link, as after a restart. That write also requests the recompute that reads the link here.
 */
export async function dropSpareLinks(
  { store, config, clock, erased, keyOf }: SpareLinkParts,
  links: LinkReader,
): Promise<void> {
  const keptFrom = config.retention.keptFrom(clock());
  const spare: Mutation[] = [];
  for (const [key, { rows, linked }] of await links.remembered()) {
    if (rows.length === linked.length) continue;
    const held = new Set<Identifier>();
    for (const row of rows) {
      const { kind, other, time = 0 } = row;
      if (kind !== "outgoing") continue;
      if (held.has(other)) spare.push(linkRemoval(key, row));
      // A row that a purge may be about to delete does not make the later rows spare.
      else if (time >= Math.max(keptFrom, erased.timeOf(key), erased.timeOf(keyOf(other)))) held.add(other);
    }
  }
  if (spare.length > 0) await store.write(spare);
}
