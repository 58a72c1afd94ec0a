import { randomUUID } from "node:crypto";
import type { Config } from "../../core/config/config.ts";
import { BadEvent } from "../../core/errors.ts";
import type { Draft, Event } from "../../core/event.ts";
import type { Identifier } from "../../core/identity/identifier.ts";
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
  if (draft.anonymous) return undefined;

  const junk = Object.keys(supplied).filter((type) => !(type in event.ids));
  const cause =
    junk.length > 0
      ? `its ${junk.join(" and ")} is a junk value, such as "null" or all zeros`
      : `it carries no ${identity.types.map(({ name }) => name).join(" or ")}`;
  throw new BadEvent(`The event has no usable identifier: ${cause}.`);
}
