import type { ActionSettings } from "./config/action-settings.ts";
import type { Figures } from "./config/definitions.ts";
import type { Event } from "./event.ts";
import type { Json } from "./json.ts";
import type { NameSet } from "./name-set.ts";
import type { Window } from "./window.ts";

export interface Action {
  name: string;
  /** A hash of the name, for use in row keys. */
  key: string;
  on: EventTrigger | { type: "entered" | "exited"; audience: string };
  /** Whether the profile is in the action's `audience` and meets its `when` condition. */
  holds(scope: ActionScope): boolean;
  /** Its settings that an operator may see: all but the payload and the webhook. */
  summary: Pick<ActionSettings, "on" | "audience" | "when" | "cap" | "public" | "backfill"> & {
    name: string;
    hasWebhook: boolean;
  };
  cap: Cap | undefined;
  isPublic: boolean;
  /** Whether imports and changed definitions fire it too. */
  backfill: boolean;
  payload(scope: ActionScope): Json;
  webhook: Webhook | undefined;
}

export interface EventTrigger {
  type: "event";
  names: NameSet;
  matches(event: Event): boolean;
}

export interface ActionScope {
  profile: Figures & { id: string };
  now: number;
  /** Set only for an action that an event triggers. */
  event?: Event | undefined;
}

export interface Cap {
  count: number;
  window: Window | undefined;
}

export interface Webhook {
  url: URL;
  secret: Buffer;
  timeoutMs: number;
}
