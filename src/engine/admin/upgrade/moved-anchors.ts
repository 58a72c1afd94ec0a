import type { Config } from "../../../core/config/config.ts";
import type { Store } from "../../../core/store.ts";
import { mapAtMost } from "../../../util/groups.ts";
import { deleteAnchorMoves, readAnchorMoves } from "../../storage/anchor-moves.ts";
import { copyCaps } from "../../storage/caps.ts";
import type { LinkTable } from "../../storage/link-table.ts";

const PARALLEL_MOVES = 16;

interface CarryOverParts {
  store: Store;
  config: Config;
  links: LinkTable;
}

/**
 * Format 3 added two numerals with `+` where format 4 joins them, which can change an identifier's value. It is still
 * the same person's, so its spent caps go to its new key. A value that has become junk stood for many strangers, who
 * inherit nothing from it.
 */
export async function carryCapsOver({ store, config, links }: CarryOverParts): Promise<void> {
  for await (const moves of readAnchorMoves(store)) {
    const names = await links.namesOf(moves.map(({ fromKey }) => fromKey));
    const renamed = moves.filter(
      (_, index) => names[index] !== undefined && config.identity.counts(names[index]),
    );
    await mapAtMost(renamed, PARALLEL_MOVES, ({ fromKey, toKey }) => copyCaps(store, fromKey, toKey));
  }
  await deleteAnchorMoves(store);
}
