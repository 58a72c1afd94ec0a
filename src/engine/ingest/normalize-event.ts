import { randomUUID } from "node:crypto";
import type { Config } from "../../core/config/config.ts";
import { wantedTypes } from "../../core/entities/entity.ts";
import { anchorOf } from "../../core/entities/ids.ts";
import { BadEvent } from "../../core/errors.ts";
import type { Draft, Event } from "../../core/event.ts";
import type { Identifier } from "../../core/identity/identifier.ts";
import { whyJunk } from "../../core/identity/junk.ts";
import type { IdentityRules } from "../../core/identity/rules.ts";
import type { Json, JsonObject } from "../../core/json.ts";
import { identify } from "../identity/identify.ts";

export interface NormalizedEvent {
  event: Event;
  /** The anchor comes first. */
  identifiers: Identifier[];
}

/** Gives an event its id and its identifiers. Returns undefined if the event is excluded, and throws `BadEvent` if it is unusable. */
export function normalizeEvent(
  draft: Draft,
  config: Config,
  onJunk: (type: string) => void,
): NormalizedEvent | undefined {
  const { identity } = config;
  const { event } = draft;
  const supplied = event.ids;
  event.id = identity.clean(draft.sentId) ?? draft.contentId?.() ?? randomUUID();
  event.ids = identity.cleanIds(supplied, onJunk);
  const identifiers = identify(event, identity, draft.lastResortIds, onJunk);
  if (config.excludes(event)) return undefined;
  if (identifiers.length > 0) return { event, identifiers };
  if (anchorOnEntity(event, config)) return { event, identifiers: identify(event, identity) };
  if (draft.anonymous) return undefined;
  const types = wantedTypes(config).map(({ name }) => name);
  const nor = types.length > 0 ? ` Nor does it have a usable key of a ${types.join(" or ")}.` : "";
  throw new BadEvent(`The event has no usable identifier: ${whyNone(draft, supplied, identity)}.${nor}`);
}

/** Makes an event that has no identifier an unowned one. Returns false if it names no entity either. */
export function anchorOnEntity(event: Event, config: Config): boolean {
  for (const type of wantedTypes(config)) {
    const [key] = type.keysOf(event);
    if (key === undefined) continue;
    event.anchor = anchorOf(type.name, key);
    return true;
  }
  return false;
}

function whyNone({ event, lack }: Draft, supplied: JsonObject, { types, ignored }: IdentityRules): string {
  const faults = Object.entries(supplied)
    .filter(([type]) => !(type in event.ids))
    .map(([type, values]) => `its ${type} ${whyJunk([values].flat()[0] as Json, ignored)}`);
  if (faults.length > 0) return faults.join(", and ");
  // The protocol's advice could be wrong if the configuration reads identifiers from other fields.
  if (lack && Object.keys(supplied).length === 0 && types.every(({ name, from }) => from === `ids.${name}`))
    return lack;
  return `it has no value in ${types.map(({ from }) => from).join(" or ")}${lack ? `, and ${lack}` : ""}`;
}
