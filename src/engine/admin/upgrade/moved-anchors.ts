import { type Mutation, type Range, scanPages } from "../../../core/store.ts";
import { mapAtMost } from "../../../util/groups.ts";
import { Caps } from "../../actions/caps.ts";
import type { Context } from "../../context.ts";
import { nameRowKey } from "../../storage/links.ts";

/** While an upgrade is under way, a row for each old anchor and each new one that has taken events from it. */
const MOVES: Range = { table: "meta", partition: "moves" };

const PAGE_ROWS = 1000;
const PARALLEL_MOVES = 16;

export function moveRow(fromKey: string, toKey: string): Mutation {
  return { ...MOVES, key: `${fromKey} ${toKey}`, value: "" };
}

/**
 * An identifier whose value the new `+` has changed is still the same person's, so its spent caps go to its new key.
 * A value that has become junk stood for strangers, who inherit nothing from it.
 */
export async function carryCapsOver({ store, config }: Context): Promise<void> {
  const caps = new Caps(store);
  for await (const rows of scanPages(store, MOVES, PAGE_ROWS)) {
    const moves = rows.map(({ key }) => key.split(" ") as [string, string]);
    const names = await store.get(moves.map(([fromKey]) => nameRowKey(fromKey)));
    const renamed = moves.filter(
      (_, index) => names[index] !== undefined && config.identity.counts(names[index]),
    );
    await mapAtMost(renamed, PARALLEL_MOVES, ([fromKey, toKey]) => caps.copy(fromKey, toKey));
  }
  await store.deleteRange(MOVES);
}
