import type { Identifier } from "../../core/identity/identifier.ts";
import type { Mutation } from "../../core/store.ts";
import type { Context } from "../context.ts";
import type { LinkReader } from "../identity/link-reader.ts";

/**
 * Deletes the later rows of each outgoing link that `links` has read. A writer adds one whenever it does not remember
 * the link, as after a restart, and asks for the very update that reads it here.
 */
export async function dropSpareLinks(
  { store, config, clock, erased, keyOf }: Context,
  links: LinkReader,
): Promise<void> {
  const keptFrom = config.retention.keptFrom(clock());
  const spare: Mutation[] = [];
  for (const [partition, { rows, linked }] of await links.remembered()) {
    if (rows.length === linked.length) continue;
    const held = new Set<Identifier>();
    for (const { kind, key, other, time = 0 } of rows) {
      if (kind !== "outgoing") continue;
      if (held.has(other)) spare.push({ table: "links", partition, key, value: undefined });
      // A row that a purge may be about to take cannot stand in for a later one.
      else if (time >= Math.max(keptFrom, erased.timeOf(partition), erased.timeOf(keyOf(other))))
        held.add(other);
    }
  }
  if (spare.length > 0) await store.write(spare);
}
