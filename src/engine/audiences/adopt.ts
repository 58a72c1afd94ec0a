import type { KeyOf } from "../../core/identity/identifier.ts";
import type { NamedPerson } from "../identity/identity-resolver.ts";
import type { LinkReader } from "../identity/link-reader.ts";
import type { Generations } from "./generations.ts";
import { isSplit, joinedBy, type Piece } from "./pieces.ts";
import type { Reading } from "./reading.ts";

interface Adoption {
  person: NamedPerson;
  pieces: Piece[];
  reading: Reading;
  links: LinkReader;
  /** When the backup began. */
  at: number;
}

export function isUnrecorded(piece: Piece): boolean {
  return !piece.recorded && !isSplit(piece);
}

/**
 * A backup has no published rows. So its profiles are first recorded as they were when the backup began, which fires
 * nothing. The update then goes on as usual, and a timer that has fallen due since does fire. Resolves to the pieces
 * with those records, and to the audiences that the feed must announce for the person's id.
 */
export async function adopt(
  { generations, keyOf }: { generations: Generations; keyOf: KeyOf },
  adoption: Adoption,
): Promise<{ pieces: Piece[]; audiences: string[] }> {
  const { person, pieces, reading, at } = adoption;
  const unrecorded = pieces.filter(isUnrecorded);
  const pairs = unrecorded.length > 1 ? await restoredPairs(adoption, keyOf) : [];
  const adopted = new Map<string, Piece>();
  for (const { id, keys } of joinedBy(unrecorded, pairs)) {
    const restored = await reading.ofCountedEvents(id, keys, at);
    if (!restored) continue;
    const { audiences, changesAt: timer } = restored;
    const others = keys.filter((key) => key !== id);
    const piece = { id, keys, recorded: { others, audiences, generation: generations.current, at, timer } };
    for (const key of keys) adopted.set(key, piece);
  }
  return {
    pieces: [...new Set(pieces.map((piece) => adopted.get(piece.id) ?? piece))],
    audiences: adopted.get(person.id)?.recorded?.audiences ?? [],
  };
}

/** The pairs of the person's keys that a link or a merge joined in the backup. */
async function restoredPairs(
  { person: { keys }, reading, links }: Adoption,
  keyOf: KeyOf,
): Promise<string[][]> {
  const pairs: string[][] = [];
  for (const key of keys) {
    const { rows, merged } = await links.around(key);
    for (const other of merged) pairs.push([key, keyOf(other)]);
    // A duplicate can overwrite the row at a link's other end, so only the anchor's rows show the link's age.
    for (const { kind, other, madeIn } of rows)
      if (kind === "outgoing" && madeIn <= reading.countedThroughOf(key)) pairs.push([key, keyOf(other)]);
  }
  return pairs;
}
