import type { Json } from "../../core/json.ts";
import type { Mutation, Range, RowKey } from "../../core/store.ts";
import type { ProfileSnapshot } from "../profiles/profile-snapshot.ts";
import type { Entry } from "../storage/event-log.ts";

// A verdict records what an event fired, so that a repeat of the event gets the same answer. Its payloads are copied
// from a whole profile, whose keys may later part. So it lists those keys, and each key lists the event's anchor.

export interface Fired {
  name: string;
  payload: Json;
}

export interface Verdict {
  fired: Fired[];
  /** When the profile was read. */
  at: number;
  /** The keys whose events the payloads come from. Undefined in a verdict of store format 3, which kept none. */
  keys: string[] | undefined;
}

const MENTIONS = "/mentions";

export function occasionOf(anchorKey: string, { fingerprint }: Entry): string {
  return `${anchorKey}/${fingerprint}`;
}

export function anchorKeyOf(occasion: string): string {
  return occasion.slice(0, occasion.indexOf("/"));
}

/** What an event fired when a decision was `asked` for, or else `fired` in the background; and whether that has `handled` it. */
export function verdictRow(occasion: string, key: "asked" | "fired" | "handled"): RowKey {
  return { table: "firings", partition: occasion, key };
}

export function isVerdict({ partition, key }: Omit<RowKey, "table">): boolean {
  return partition.includes("/") && (key === "asked" || key === "fired");
}

export function verdictOf(fired: Fired[], { anchorKeys, now }: ProfileSnapshot): Verdict {
  return { fired, at: now, keys: hasPayload(fired) ? anchorKeys : [] };
}

export function decodeVerdict(value: string): Verdict {
  const stored: Verdict | Fired[] = JSON.parse(value);
  return Array.isArray(stored) ? { fired: stored, at: 0, keys: undefined } : stored;
}

export function hasPayload(fired: Fired[]): boolean {
  return fired.some(({ payload }) => payload !== null);
}

/** Has a row for each other anchor with a verdict that tells of this key. */
export function mentionsOf(key: string): Range {
  return { table: "firings", partition: key + MENTIONS };
}

export function isMention({ partition }: RowKey): boolean {
  return partition.endsWith(MENTIONS);
}

/** These must be stored no later than the verdict. */
export function mentionRows(anchorKey: string, keys: string[] = []): Mutation[] {
  return keys
    .filter((key) => key !== anchorKey)
    .map((key) => ({ ...mentionsOf(key), key: anchorKey, value: "" }));
}
