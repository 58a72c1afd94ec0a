import type { Identifier, KeyOf } from "../../core/identity/identifier.ts";
import type { Neighbourhood } from "../../core/identity/link-graph.ts";
import { laterText } from "../../core/json.ts";
import type { NamedPerson } from "../identity/identity-resolver.ts";
import type { LinkReader, Surroundings } from "../identity/link-reader.ts";
import type { AuditTable } from "../storage/audit-table.ts";
import type { Correction, LinkRow } from "../storage/links.ts";
import { joinedBy, type Piece } from "./pieces.ts";
import type { Reading } from "./reading.ts";

// A link does not always join its two ends: it may only make one of them shared, or lie past a limit. So the only way to
// know what joined a person's pieces is to apply the identity rules again, without the links and corrections that are new.

export interface JoinEvidence {
  person: NamedPerson;
  pieces: Piece[];
  reading: Reading;
  links: LinkReader;
  audit: AuditTable;
  keyOf: KeyOf;
}

/** The pieces as they were joined at two stages of the update. Live events and operators have made the remaining joins. */
export interface EarlierJoins {
  /** With no new link. Only an erasure, an expiry or new identity rules can have joined any. */
  byThemselves: Piece[];
  /** With the new links that history alone has made. */
  byHistory: Piece[];
}

/** Who made a link: an event that an earlier update has counted, a new live event, or else new history. */
type Maker = "counted" | "live" | "history";

interface Corrected {
  correction: Correction;
  pair: [Identifier, Identifier];
  /** Whether it was in force at the last update. */
  stood: boolean;
}

export async function earlierJoins(evidence: JoinEvidence): Promise<EarlierJoins> {
  const joinsWith = async (corrected: Corrected[]): Promise<EarlierJoins> => {
    const byThemselves = await join(evidence, evidence.pieces, ["counted"], corrected);
    return { byThemselves, byHistory: await join(evidence, byThemselves, ["counted", "history"], corrected) };
  };
  const joins = await joinsWith([]);
  // This is the usual login, and it needs no read of the audit table.
  if (joins.byHistory.length === evidence.pieces.length) return joins;
  const corrected = await newCorrections(evidence);
  return corrected.length > 0 ? joinsWith(corrected) : joins;
}

async function join(
  evidence: JoinEvidence,
  pieces: Piece[],
  makers: Maker[],
  corrected: Corrected[],
): Promise<Piece[]> {
  const { person, links, keyOf } = evidence;
  const amend = async (identifier: Identifier, around: Surroundings): Promise<Neighbourhood> => {
    const linked = new Set<Identifier>();
    for (const row of around.rows)
      if (makers.includes(await makerOf(evidence, identifier, around, row))) linked.add(row.other);
    const earlier = { merge: new Set(around.merged), unlink: new Set(around.unlinked) };
    for (const { correction, pair, stood } of corrected) {
      const other = pair[1 - pair.indexOf(identifier)];
      if (other !== undefined) earlier[correction][stood ? "add" : "delete"](other);
    }
    return { linked: [...linked], merged: [...earlier.merge], unlinked: [...earlier.unlink] };
  };
  const profiles = await links.ask(
    (stitcher) => {
      const owners = new Map<Identifier, Identifier[]>();
      for (const identifier of person.own) {
        if (owners.has(identifier)) continue;
        const { own } = stitcher.personOf(identifier);
        for (const each of own) owners.set(each, own);
      }
      return [...new Set(owners.values())];
    },
    { amend },
  );
  return joinedBy(
    pieces,
    profiles.map((own) => own.map(keyOf)),
  );
}

/** Each event that repeats a link may overwrite its incoming row, so the anchor's rows know best who made it. */
async function makerOf(
  { person, reading, links, keyOf }: JoinEvidence,
  identifier: Identifier,
  around: Surroundings,
  row: LinkRow,
): Promise<Maker> {
  const [anchor, other] = row.kind === "outgoing" ? [identifier, row.other] : [row.other, identifier];
  const anchorKey = keyOf(anchor);
  // Another person's link that was there at any of the pieces' last updates has had its effect already.
  const countedThrough = (person.own.includes(anchor) ? [anchorKey] : person.keys)
    .map((key) => reading.countedThroughOf(key))
    .reduce(laterText);
  if (row.madeIn <= countedThrough) return "counted";
  const { rows } = row.kind === "outgoing" ? around : await links.around(anchorKey);
  const copies = [row, ...rows.filter((each) => each.kind === "outgoing" && each.other === other)];
  if (copies.some(({ madeIn }) => madeIn <= countedThrough)) return "counted";
  return copies.every(({ isHistory }) => isHistory) ? "history" : "live";
}

/** The corrections that have named any of the person's keys since it was last counted. An undo leaves only this record. */
async function newCorrections({
  person: { keys },
  reading,
  links,
  audit,
}: JoinEvidence): Promise<Corrected[]> {
  const [earliest = ""] = keys.map((key) => reading.countedThroughOf(key)).sort();
  const found: Corrected[] = [];
  // The newest comes first. So the last entry for a pair, which prevails, tells how it was before them all.
  for (const { action, keys: ends, sequenceId } of await audit.since(earliest)) {
    if (action === "erase") continue;
    if (!ends.some((key) => keys.includes(key) && sequenceId > reading.countedThroughOf(key))) continue;
    const [a, b] = await Promise.all(ends.map(async (key) => (await links.around(key)).name));
    const correction = action.endsWith("merge") ? "merge" : "unlink";
    if (a && b) found.push({ correction, pair: [a, b], stood: action !== correction });
  }
  return found;
}
