import type { Config } from "../../core/config/config.ts";
import type { Identifier, KeyOf } from "../../core/identity/identifier.ts";
import type { Neighbourhood } from "../../core/identity/link-graph.ts";
import { laterText } from "../../core/json.ts";
import type { NamedPerson } from "../identity/identity-resolver.ts";
import type { LinkReader, Surroundings } from "../identity/link-reader.ts";
import type { AuditTable } from "../storage/audit-table.ts";
import type { Correction, LinkRow } from "../storage/links.ts";
import { type SequenceId, sequenceIdAt } from "../storage/sequence-ids.ts";
import { joinedBy, type Piece } from "./pieces.ts";
import type { Reading } from "./reading.ts";

// A link does not always join its two ends: it may only make one of them shared, or lie past a limit. So the only way to
// know what joined a person's pieces is to apply the identity rules again, without the links and corrections that are new.

export interface JoinEvidence {
  config: Config;
  keyOf: KeyOf;
  person: NamedPerson;
  pieces: Piece[];
  reading: Reading;
  links: LinkReader;
  audit: AuditTable;
}

/** The pieces as they were joined at two stages of the update. Live events and operators have made the remaining joins. */
export interface EarlierJoins {
  /** Only an erasure, an expiry or new identity rules can have joined any of these. */
  withNoNewLink: Piece[];
  /** The new links that history alone has made count here too. */
  withHistory: Piece[];
}

/** Who made a link: an event that an earlier update has counted, a new live event, or else new history. */
type Maker = "counted" | "live" | "history";

interface Corrected {
  correction: Correction;
  /** The keys of its two identifiers. */
  ends: string[];
  /** Whether it was in force at the last update. */
  stood: boolean;
}

export async function earlierJoins(evidence: JoinEvidence): Promise<EarlierJoins> {
  const joinsWith = async (corrected: Corrected[]): Promise<EarlierJoins> => {
    const withNoNewLink = await join(evidence, evidence.pieces, ["counted"], corrected);
    return {
      withNoNewLink,
      withHistory: await join(evidence, withNoNewLink, ["counted", "history"], corrected),
    };
  };
  const joins = await joinsWith([]);
  // This is the usual login, and it needs no read of the audit table.
  if (joins.withHistory.length === evidence.pieces.length) return joins;
  const corrected = await newCorrections(evidence);
  return corrected.length > 0 ? joinsWith(corrected) : joins;
}

async function join(
  evidence: JoinEvidence,
  pieces: Piece[],
  makers: Maker[],
  corrected: Corrected[],
): Promise<Piece[]> {
  const { person, links, keyOf, config } = evidence;
  const amend = async (identifier: Identifier, around: Surroundings): Promise<Neighbourhood> => {
    const linked = new Set<Identifier>();
    for (const row of around.rows)
      if (makers.includes(await makerOf(evidence, identifier, around, row))) linked.add(row.other);
    const earlier = { merge: new Set(around.merged), unlink: new Set(around.unlinked) };
    const key = keyOf(identifier);
    for (const { correction, ends, stood } of corrected.filter((each) => each.ends.includes(key))) {
      const { name } = await links.around(ends.find((end) => end !== key) ?? key);
      if (name !== undefined && config.identity.counts(name))
        earlier[correction][stood ? "add" : "delete"](name);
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
  evidence: JoinEvidence,
  identifier: Identifier,
  around: Surroundings,
  row: LinkRow,
): Promise<Maker> {
  const [anchor, other] = row.kind === "outgoing" ? [identifier, row.other] : [row.other, identifier];
  const anchorKey = evidence.keyOf(anchor);
  const bound = newAfter(evidence, [anchorKey, evidence.keyOf(other)]);
  const isCounted = ({ madeIn }: LinkRow): boolean =>
    madeIn <= bound && !evidence.reading.doubts({ anchorKey, sequenceId: madeIn });
  if (isCounted(row)) return "counted";
  const { rows } = row.kind === "outgoing" ? around : await evidence.links.around(anchorKey);
  const fresh = [row];
  // The earliest row comes first, so any after a counted one only repeat the link.
  for (const copy of rows.filter((each) => each.kind === "outgoing" && each.other === other)) {
    if (!isCounted(copy)) fresh.push(copy);
    // A new outgoing row stays new even if it repeats a link, since an earlier time can bring the link within a limit.
    else if (row.kind === "incoming") return "counted";
    else break;
  }
  const isByHistory = (copy: LinkRow): boolean =>
    fresh.every(({ isHistory, madeIn }) => isHistory || madeIn > copy.madeIn);
  return (row.kind === "outgoing" ? [row] : fresh).some(isByHistory) ? "history" : "live";
}

/** The newest comes first, so the last one for a pair tells how it stood before them all. An undo leaves only this record. */
async function newCorrections(evidence: JoinEvidence): Promise<Corrected[]> {
  const { person, reading, audit } = evidence;
  // A key that has never been counted has no bound. It cannot have been corrected before its first event.
  const bounds = [reading.firstHistory, ...person.keys.map((key) => reading.countedThroughOf(key))];
  const [earliest] = [...bounds, lastUpdateOf(evidence)].filter(Boolean).sort();
  if (!earliest) return [];
  return (await audit.since(earliest)).flatMap(({ action, keys: ends, sequenceId, isRepeat }) => {
    if (action === "erase" || isRepeat || sequenceId <= newAfter(evidence, ends)) return [];
    const correction = action.endsWith("merge") ? "merge" : "unlink";
    return { correction, ends, stood: action !== correction };
  });
}

/**
 * A link or a correction is new if it was made after this bound. Each of its ends is told of it, so it has had its
 * effect once either has counted that far. The bound of a key in another shard than its profile's can lag far behind.
 */
function newAfter(evidence: JoinEvidence, ends: string[]): SequenceId {
  const { person, reading } = evidence;
  const bounds = ends.filter((key) => person.keys.includes(key)).map((key) => reading.countedThroughOf(key));
  return bounds.length > 0 ? bounds.reduce(laterText) : lastUpdateOf(evidence);
}

/**
 * What happened to other people's keys before this has had its effect on the person already. A shard's cursor cannot
 * tell that, since the effect travels from shard to shard.
 */
function lastUpdateOf({ pieces }: JoinEvidence): SequenceId {
  return pieces
    .map(({ recorded, at }) => recorded?.at ?? at)
    .map((at) => (at ? sequenceIdAt(at) : ""))
    .reduce(laterText);
}
