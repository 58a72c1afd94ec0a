import type { IdentityRules } from "../../core/identity/rules.ts";
import { compareText } from "../../core/json.ts";
import { groupBy, without } from "../../util/groups.ts";
import type { NamedPerson } from "../identity/identity-resolver.ts";
import type { Past, Recorded } from "../storage/published.ts";

/** Those of a person's keys that come from one earlier profile. A key that is new is a piece by itself. */
export interface Piece {
  /** The earlier profile's id. */
  id: string;
  keys: string[];
  /** What the feed said of that profile. Only the piece that holds its id has this. */
  recorded?: Recorded | undefined;
  /** For a piece that has broken off that profile, when that was last changed before the break. */
  at?: number | undefined;
}

/** The piece with the strongest identifier comes first. */
export function piecesOf(
  { own, keys }: NamedPerson,
  pasts: Map<string, Past>,
  rules: IdentityRules,
): Piece[] {
  const ranked = keys
    .map((key, index) => ({ key, rank: rules.rankOf(own[index] as string) }))
    .sort((a, b) => a.rank - b.rank || compareText(a.key, b.key))
    .map(({ key }) => key);
  return [...groupBy(ranked, (key) => (pasts.get(key) as Past).id)].map(([id, share]) => ({
    id,
    keys: share,
    recorded: share.includes(id) ? pasts.get(id)?.recorded : undefined,
    at: pasts.get(share[0] as string)?.at,
  }));
}

/** Whether some of the earlier profile's keys have gone to another person. */
export function isSplit({ id, keys, recorded }: Piece): boolean {
  return recorded ? without(recorded.others, keys).length > 0 : !keys.includes(id);
}

/** Joins the pieces that have a key in the same one of these groups. Each result takes the id and the place of its strongest piece. */
export function joinedBy(pieces: Piece[], groups: string[][]): Piece[] {
  const indexOf = new Map(pieces.flatMap((piece, index) => piece.keys.map((key) => [key, index])));
  const parents = [...pieces.keys()];
  const rootOf = (index: number): number =>
    parents[index] === index ? index : rootOf(parents[index] as number);
  for (const keys of groups) {
    const roots = keys.flatMap((key) => indexOf.get(key) ?? []).map(rootOf);
    const strongest = Math.min(...roots);
    for (const root of roots) parents[root] = strongest;
  }
  return [...groupBy(pieces.entries(), ([index]) => rootOf(index))].map(([root, group]) => ({
    id: (pieces[root] as Piece).id,
    keys: group.flatMap(([, piece]) => piece.keys),
  }));
}
