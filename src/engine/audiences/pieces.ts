import type { IdentityRules } from "../../core/identity/rules.ts";
import { compareText } from "../../core/json.ts";
import { groupBy } from "../../util/groups.ts";
import type { NamedPerson } from "../identity/identity-resolver.ts";
import type { LinkReader } from "../identity/link-reader.ts";
import type { AuditTable } from "../storage/audit-table.ts";
import type { Past, Recorded } from "../storage/published.ts";
import type { Reading } from "./reading.ts";

/** Those of a person's keys that come from one earlier profile. A key that is new is a piece by itself. */
export interface Piece {
  /** The earlier profile's id. */
  id: string;
  keys: string[];
  /** What the feed said of that profile. Only the piece that holds its id has this. */
  recorded?: Recorded | undefined;
}

/** The piece with the strongest identifier comes first. */
export function piecesOf(
  { own, keys }: NamedPerson,
  pasts: Map<string, Past>,
  rules: IdentityRules,
): Piece[] {
  const ranked = keys
    .map((key, index) => ({ key, rank: rules.types.indexOf(rules.typeOf(own[index] as string)) }))
    .sort((a, b) => a.rank - b.rank || compareText(a.key, b.key))
    .map(({ key }) => key);
  return [...groupBy(ranked, (key) => (pasts.get(key) as Past).id)].map(([id, share]) => ({
    id,
    keys: share,
    recorded: share.includes(id) ? pasts.get(id)?.recorded : undefined,
  }));
}

/** Whether some of the earlier profile's keys have gone to another person. */
export function isSplit({ id, keys, recorded }: Piece): boolean {
  return recorded ? recorded.others.length >= keys.length : !keys.includes(id);
}

export interface Joins {
  /** The pieces as they were once history had joined some of them, strongest first. */
  afterHistory: Piece[];
  /** Whether a new live event links two of those. */
  isLive: boolean;
}

/** Finds the new links between the pieces. A link's row says which commit made it, and whether that was history. */
export async function joinsAmong(
  pieces: Piece[],
  { own, keys }: NamedPerson,
  links: LinkReader,
  reading: Reading,
): Promise<Joins> {
  const keyOf = new Map(own.map((identifier, index) => [identifier, keys[index] as string]));
  const newLinks = new Map<string, { ends: [string, string]; isLive: boolean }>();
  for (const key of keys) {
    for (const { kind, other, madeIn, isHistory } of (await links.around(key)).rows) {
      const otherKey = keyOf.get(other);
      if (otherKey === undefined) continue;
      const ends: [string, string] = kind === "outgoing" ? [key, otherKey] : [otherKey, key];
      if (madeIn <= reading.countedThroughOf(ends[0])) continue;
      newLinks.set(ends.join(), { ends, isLive: !isHistory || newLinks.get(ends.join())?.isLive === true });
    }
  }

  // Each piece points towards the strongest piece that history has joined it to.
  const indexOf = new Map(pieces.flatMap((piece, index) => piece.keys.map((key) => [key, index])));
  const parents = [...pieces.keys()];
  const rootOf = (index: number): number =>
    parents[index] === index ? index : rootOf(parents[index] as number);
  const rootsOf = (ends: string[]): number[] => ends.map((key) => rootOf(indexOf.get(key) as number));
  for (const { ends, isLive } of newLinks.values())
    if (!isLive) parents[Math.max(...rootsOf(ends))] = Math.min(...rootsOf(ends));
  return {
    afterHistory: [...groupBy(pieces.entries(), ([index]) => rootOf(index))].map(([root, group]) => ({
      id: (pieces[root] as Piece).id,
      keys: group.flatMap(([, piece]) => piece.keys),
    })),
    isLive: [...newLinks.values()].some(({ ends }) => new Set(rootsOf(ends)).size > 1),
  };
}

/** Whether an operator has corrected any of these keys since they were last counted. An undo leaves only this record. */
export async function wasCorrected(audit: AuditTable, keys: string[], reading: Reading): Promise<boolean> {
  const [earliest = ""] = keys.map((key) => reading.countedThroughOf(key)).sort();
  return (await audit.since(earliest)).some(
    ({ action, keys: pair, sequenceId }) =>
      action !== "erase" &&
      pair.some((key) => keys.includes(key) && sequenceId > reading.countedThroughOf(key)),
  );
}
