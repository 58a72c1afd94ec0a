import type { KeyOf } from "../../core/identity/identifier.ts";
import type { NamedPerson } from "../identity/identity-resolver.ts";
import type { LinkReader } from "../identity/link-reader.ts";
import type { Generations } from "./generations.ts";
import { isSplit, joinedBy, linksAmong, type Piece } from "./pieces.ts";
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
  { person, pieces, reading, links, at }: Adoption,
): Promise<{ pieces: Piece[]; audiences: string[] }> {
  const unrecorded = pieces.filter(isUnrecorded);
  // An event that is sent again after the restore writes its link again, which makes the link's rows look new.
  const pairs = (unrecorded.length > 1 ? await linksAmong(person, links, reading) : [])
    .filter(({ maker, time }) => maker === "counted" || (time !== undefined && !reading.mayBeNew(time)))
    .map(({ ends }): string[] => ends);
  for (const { id } of unrecorded)
    for (const other of (await links.around(id)).merged) pairs.push([id, keyOf(other)]);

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
