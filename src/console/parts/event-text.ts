// The words of an event's row. The filter reads the same ones, so it finds what a row shows and nothing that it hides.
import type { Event } from "../api/types.ts";
import { oneLine } from "./format.ts";

export function identifiersOf({ ids }: Event): string[] {
  return Object.entries(ids).flatMap(([type, values]) => [values].flat().map((value) => `${type}:${value}`));
}

/** A track event's name, or another event's type with the name of its page, screen or group. */
export function titleOf({ type, event, name, groupId }: Event): string {
  const own = type === "group" ? groupId : name;
  if (type === "track" || own === undefined || own === null || own === "") return event;
  return `${event} ${typeof own === "string" ? own : oneLine(own)}`;
}

export function gistOf({ type, traits, properties }: Event): string {
  return oneLine(type === "identify" || type === "group" ? traits : properties).replace(/^\{(.*)\}$/s, "$1");
}

/** The identifier for an event's row: the one that the filter names in full, or else the first. */
export function identifierFor(event: Event, filter: string): string | undefined {
  const wanted = plain(filter);
  const all = identifiersOf(event);
  const isNamed = (identifier: string): boolean =>
    [...spellingsOf(identifier), identifier.slice(identifier.indexOf(":") + 1)].map(plain).includes(wanted);
  return all.find(isNamed) ?? all[0];
}

export function matches(event: Event, filter: string): boolean {
  const wanted = plain(filter);
  const shown = [titleOf(event), gistOf(event), ...spellingsOf(identifierFor(event, filter) ?? "")];
  return shown.some((text) => plain(text).includes(wanted));
}

/** A word that the JSON of every matching event has, so that the server can leave most other events out. */
export function keywordOf(filter: string): string {
  const longestIn = (text: string): string | undefined =>
    text.match(/[\p{L}\p{N}]+/gu)?.sort((a, b) => b.length - a.length)[0];
  // What follows a colon is a value, which fewer events have than its name.
  return longestIn(filter.slice(filter.indexOf(":") + 1)) ?? longestIn(filter) ?? "";
}

function spellingsOf(identifier: string): string[] {
  return [identifier, identifier.replace(":", " ")];
}

function plain(text: string): string {
  return text.trim().toLowerCase().replace(/\s+/g, " ").replaceAll(": ", ":");
}
