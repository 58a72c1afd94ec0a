import type { Calendar } from "../calendar.ts";
import { EVENT_TYPES, type Event } from "../event.ts";
import type { Json } from "../json.ts";
import type { Compiled, Names } from "./compiled.ts";

export interface EventScope {
  event: Event;
  item?: Json;
}

/** What an expression over one event sees. `item` exists only beside `each`, and `key` only in an entity's attributes. */
export function eventNames(
  calendar: Calendar,
  { withItem = false, withKey = false } = {},
): Names<EventScope> {
  const names = new Map<string, Compiled<EventScope>>(
    Object.entries({
      id: { type: "text", run: ({ event }) => event.id },
      type: { type: "text", texts: EVENT_TYPES, run: ({ event }) => event.type },
      event: { type: "text", run: ({ event }) => event.event },
      time: { type: "time", run: ({ event }) => event.time },
      receivedAt: { type: "time", run: ({ event }) => event.receivedAt },
      date: { type: "text", run: ({ event }) => calendar.dateOf(event.time) },
      source: { type: "text", run: ({ event }) => event.source },
      ids: { type: "map", run: ({ event }) => event.ids },
      properties: { type: "any", run: ({ event }) => event.properties },
      traits: { type: "any", run: ({ event }) => event.traits },
      context: { type: "any", run: ({ event }) => event.context },
      name: { type: "any", run: ({ event }) => event.name ?? null },
      groupId: { type: "any", run: ({ event }) => event.groupId ?? null },
    } satisfies Record<string, Compiled<EventScope>>),
  );
  if (withItem) names.set("item", { type: "any", run: ({ item }) => item ?? null });
  if (withKey) names.set("key", { type: "text", run: ({ event }) => event.entityKey ?? null });
  return { all: [...names.keys()], get: (name) => names.get(name) };
}
