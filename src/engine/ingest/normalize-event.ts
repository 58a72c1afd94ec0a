import { randomUUID } from "node:crypto";
import type { Config } from "../../core/config/config.ts";
import { BadEvent } from "../../core/errors.ts";
import type { Draft, Event } from "../../core/event.ts";
import type { Identifier } from "../../core/identity/identifier.ts";
import type { IdentityRules } from "../../core/identity/rules.ts";
import { field, type JsonObject } from "../../core/json.ts";

export interface NormalizedEvent {
  event: Event;
  /** The anchor comes first. */
  identifiers: Identifier[];
}

/** Completes a draft's event by the configuration. Undefined if it is excluded; throws `BadEvent`. */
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
  if (draft.anonymous) return undefined;

  const junk = Object.keys(supplied).filter((type) => !(type in event.ids));
  const cause =
    junk.length > 0
      ? `its ${junk.join(" and ")} is a junk value, such as "null" or all zeros`
      : `it carries no ${identity.types.map(({ name }) => name).join(" or ")}`;
  throw new BadEvent(`The event has no usable identifier: ${cause}.`);
}

/** The event's identifiers. If it has none, those of last resort are added to its `ids`. */
export function identify(
  event: Event,
  identity: IdentityRules,
  lastResortIds?: JsonObject,
  onJunk?: (type: string) => void,
): Identifier[] {
  const identifiers = identity.identifiersOf(event, onJunk);
  if (identifiers.length > 0) return identifiers;
  // SDKs keep sending this email after a logout, so it must never link anything.
  const email = field(field(event.context, "traits"), "email");
  event.ids = {
    ...event.ids,
    ...identity.cleanIds(typeof email === "string" ? { email } : (lastResortIds ?? {})),
  };
  return identity.identifiersOf(event);
}
