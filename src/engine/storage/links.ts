import { type Identifier, typeNameOf, valueOfIdentifier } from "../../core/identity/identifier.ts";
import { sortKeyAt, timeOf } from "../../core/sort-key.ts";
import type { Mutation, Range, Row, RowKey } from "../../core/store.ts";
import type { SequenceId } from "./sequence-ids.ts";

// The rows of the `links` table. Each identifier has a partition, named by its key, that holds:
//
//   !                      its consent statements (see `statements.ts`)
//   #                      its own `type:value`
//   +type:value            an operator's merge with another identifier; `-` is an unlink
//   type:value             an incoming link, made by an event that is anchored on the other identifier
//   type@TIMEvalue⇥COMMIT  an outgoing link, made by an event of that time that is anchored on this identifier
//
// Outgoing links sort by time, so the earliest can be read without the rest. A writer reads nothing, so it may add a
// later row for a link that has one already. The earliest row counts, and the background deletes the spare ones.
// The key ends with the commit, so that a duplicate event cannot overwrite a row and make an old link look new.

export const NAME_KEY = "#";
const SIGNS = { merge: "+", unlink: "-" } as const;
export type Correction = keyof typeof SIGNS;

/** The value of a link that history made ends with this. */
const HISTORY = "history";
/** No identifier has a tab, and it sorts before all that one can have. So links of the same time sort by their values. */
const BEFORE_COMMIT = "\t";

const TIME_DIGITS = sortKeyAt(0).length;

export type Direction = "incoming" | "outgoing";

/** Any row but the name's. */
export interface LinkRow {
  key: string;
  kind: Direction | Correction;
  other: Identifier;
  /** The commit that wrote the row. For a link, it is also the key of the event's row in the anchor's log. */
  madeIn: SequenceId;
  /** The time of the event that wrote the row, where the row has one. */
  time: number | undefined;
  /** Whether only history had made the link when the row was written. */
  isHistory: boolean;
}

/** An identifier with its key. */
export interface End {
  identifier: Identifier;
  key: string;
}

/** What one event says: at this time, its anchor was seen with another identifier. */
export interface Link {
  anchor: End;
  other: End;
  time: number;
  madeIn: SequenceId;
  isHistory?: boolean;
}

export function nameRowKey(key: string): RowKey {
  return { table: "links", partition: key, key: NAME_KEY };
}

export function nameRow({ key, identifier }: End): Mutation {
  return { table: "links", partition: key, key: NAME_KEY, value: identifier };
}

export function outgoingRow({ anchor, other: { identifier }, time, madeIn, isHistory }: Link): Mutation {
  const key = `${typeNameOf(identifier)}@${sortKeyAt(time)}${valueOfIdentifier(identifier)}${BEFORE_COMMIT}${madeIn}`;
  return { table: "links", partition: anchor.key, key, value: isHistory ? HISTORY : "live" };
}

export function incomingRowKey(key: string, anchor: Identifier): RowKey {
  return { table: "links", partition: key, key: anchor };
}

export function incomingRow({ anchor, other, time, madeIn, isHistory }: Link): Mutation {
  const value = `${madeIn} ${time}${isHistory ? ` ${HISTORY}` : ""}`;
  return { table: "links", partition: other.key, key: anchor.identifier, value };
}

export function correctionRow(key: string, correction: Correction, other: Identifier): RowKey {
  return { table: "links", partition: key, key: SIGNS[correction] + other };
}

export function readLinkRow({ key, value }: Row): LinkRow {
  if (key[0] === SIGNS.merge || key[0] === SIGNS.unlink) {
    const kind = key[0] === SIGNS.merge ? "merge" : "unlink";
    return { key, kind, other: key.slice(1), madeIn: value, time: undefined, isHistory: false };
  }
  const isHistory = value.endsWith(HISTORY);
  const typeEnd = key.search(/[:@]/);
  if (key[typeEnd] === ":") {
    const [madeIn = "", time] = value.split(" ", 2);
    return { key, kind: "incoming", other: key, madeIn, time: time ? Number(time) : undefined, isHistory };
  }
  const valueEnd = key.lastIndexOf(BEFORE_COMMIT);
  const rest = key.slice(typeEnd + 1, valueEnd);
  const other = `${key.slice(0, typeEnd)}:${rest.slice(TIME_DIGITS)}`;
  return { key, kind: "outgoing", other, madeIn: key.slice(valueEnd + 1), time: timeOf(rest), isHistory };
}

/** The same row, as if no commit after `latest` had written it. */
export function madeNoLaterThan(row: Row, latest: SequenceId): Row {
  const { key, value } = row;
  const link = key === NAME_KEY ? undefined : readLinkRow(row);
  if (!link || link.madeIn <= latest) return { key, value };
  return link.kind === "outgoing"
    ? { key: key.slice(0, -link.madeIn.length) + latest, value }
    : { key, value: latest + value.slice(link.madeIn.length) };
}

export function isLink({ kind }: LinkRow): boolean {
  return kind === "incoming" || kind === "outgoing";
}

/** Every row but the name's. */
export function linksAt(key: string): Range {
  return { table: "links", partition: key, after: NAME_KEY };
}

/** A type's name begins with a letter, which sorts after both signs. */
export function correctionsAt(key: string): Range {
  return { ...linksAt(key), before: "a" };
}

export function linksOfType(key: string, type: string, direction: Direction): Range {
  const [mark, nextMark] = direction === "incoming" ? [":", ";"] : ["@", "A"];
  return { table: "links", partition: key, after: type + mark, before: type + nextMark };
}

/** The row that records a merge or an unlink at one of its two ends. It is deleted if `madeIn` is undefined. */
export function correctionChange(
  key: string,
  correction: Correction,
  other: Identifier,
  madeIn: SequenceId | undefined,
): Mutation {
  return { ...correctionRow(key, correction, other), value: madeIn };
}

/** Deletes a row that was read from the partition of `key`. */
export function linkRemoval(key: string, link: LinkRow): Mutation {
  return { table: "links", partition: key, key: link.key, value: undefined };
}

export function incomingRemoval(key: string, anchor: Identifier): Mutation {
  return { ...incomingRowKey(key, anchor), value: undefined };
}

export function nameRemoval(key: string): Mutation {
  return { ...nameRowKey(key), value: undefined };
}
