import { type Mutation, type Range, type Store, scanPages } from "../../core/store.ts";

/** These rows exist only while an upgrade, or the restore of an old backup, is under way. */
const MOVES: Range = { table: "meta", partition: "moves" };
const PAGE_ROWS = 1000;

/** Says that the current identity rules give some events of one anchor to another. */
export interface AnchorMove {
  fromKey: string;
  toKey: string;
}

export function anchorMoveRow({ fromKey, toKey }: AnchorMove): Mutation {
  return { ...MOVES, key: `${fromKey} ${toKey}`, value: "" };
}

export async function writeAnchorMoves(store: Store, moves: AnchorMove[]): Promise<void> {
  if (moves.length > 0) await store.write(moves.map(anchorMoveRow));
}

export async function* readAnchorMoves(store: Store): AsyncGenerator<AnchorMove[]> {
  for await (const rows of scanPages(store, MOVES, PAGE_ROWS)) {
    yield rows.map(({ key }) => {
      const [fromKey = "", toKey = ""] = key.split(" ");
      return { fromKey, toKey };
    });
  }
}

export function deleteAnchorMoves(store: Store): Promise<void> {
  return store.deleteRange(MOVES);
}
