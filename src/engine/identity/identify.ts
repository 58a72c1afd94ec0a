import type { Event } from "../../core/event.ts";
import type { Identifier } from "../../core/identity/identifier.ts";
import type { IdentityRules } from "../../core/identity/rules.ts";
import type { JsonObject } from "../../core/json.ts";
import { field } from "../../core/json.ts";

/** The event's identifiers. The anchor comes first. If it has none, its identifiers of last resort are added to its `ids`. An unowned event has only its anchor. */
export function identify(
  event: Event,
  identity: IdentityRules,
  lastResortIds?: JsonObject,
  onJunk?: (type: string) => void,
): Identifier[] {
  if (event.anchor !== undefined) return [event.anchor];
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
