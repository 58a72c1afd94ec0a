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
    .map((key, index) => ({ key, rank: rules.rankOf(own[index] as string) }))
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

/** A link between two of a person's keys. */
export interface LinkAmong {
  ends: [anchorKey: string, otherKey: string];
  /** Who made it: an event that an earlier update has counted, new history alone, or a new live event. */
  maker: "counted" | "history" | "live";
  /** The time of that event, where the row has one. */
  time: number | undefined;
}

/** A link's row says which commit wrote it, and whether that was history. */
export async function linksAmong(
  { own, keys }: NamedPerson,
  links: LinkReader,
  reading: Reading,
): Promise<LinkAmong[]> {
  const keyOf = new Map(own.map((identifier, index) => [identifier, keys[index] as string]));
  const found: LinkAmong[] = [];
  for (const key of keys) {
    for (const { kind, other, madeIn, isHistory, time } of (await links.around(key)).rows) {
      const otherKey = keyOf.get(other);
      if (otherKey === undefined) continue;
      const ends: LinkAmong["ends"] = kind === "outgoing" ? [key, otherKey] : [otherKey, key];
      const isNew = madeIn > reading.countedThroughOf(ends[0]);
      found.push({ ends, maker: isNew ? (isHistory ? "history" : "live") : "counted", time });
    }
  }
  const live = new Set(found.filter(({ maker }) => maker === "live").map(({ ends }) => ends.join()));
  return found.filter(({ ends, maker }) => maker !== "history" || !live.has(ends.join()));
}

/** Joins the pieces that these pairs of keys connect. Each result takes the id and the place of its strongest piece. */
export function joinedBy(pieces: Piece[], pairs: string[][]): Piece[] {
  const indexOf = new Map(pieces.flatMap((piece, index) => piece.keys.map((key) => [key, index])));
  const parents = [...pieces.keys()];
  const rootOf = (index: number): number =>
    parents[index] === index ? index : rootOf(parents[index] as number);
  for (const pair of pairs.filter((keys) => keys.every((key) => indexOf.has(key)))) {
    const roots = pair.map((key) => rootOf(indexOf.get(key) as number));
    parents[Math.max(...roots)] = Math.min(...roots);
  }
  return [...groupBy(pieces.entries(), ([index]) => rootOf(index))].map(([root, group]) => ({
    id: (pieces[root] as Piece).id,
    keys: group.flatMap(([, piece]) => piece.keys),
  }));
}

export function pairsBy(links: LinkAmong[], wanted: LinkAmong["maker"]): string[][] {
  return links.filter(({ maker }) => maker === wanted).map(({ ends }) => ends);
}

/** The corrections that have named any of these keys since it was last counted. An undo leaves only this record. */
export async function correctedPairs(
  audit: AuditTable,
  keys: string[],
  reading: Reading,
): Promise<string[][]> {
  const [earliest = ""] = keys.map((key) => reading.countedThroughOf(key)).sort();
  return (await audit.since(earliest))
    .filter(
      ({ action, keys: pair, sequenceId }) =>
        action !== "erase" &&
        pair.some((key) => keys.includes(key) && sequenceId > reading.countedThroughOf(key)),
    )
    .map(({ keys: pair }) => pair);
}
