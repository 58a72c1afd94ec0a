import type { Figures } from "./config/definitions.ts";
import type { Event } from "./event.ts";
import type { Json } from "./json.ts";
import type { NameBits } from "./name-bits.ts";
import type { Window } from "./window.ts";

export interface Action {
  name: string;
  /** The name, as it can stand in a row's key. */
  key: string;
  on: EventTrigger | { type: "entered" | "exited"; audience: string };
  /** Its `audience` and its `when`. */
  holds(occasion: Occasion): boolean;
  /** Its settings that an operator may see: all but the payload and the webhook. */
  summary: object;
  cap: Cap | undefined;
  isPublic: boolean;
  /** Whether imports and changed definitions fire it too. */
  backfill: boolean;
  payload(occasion: Occasion): Json;
  webhook: Webhook | undefined;
}

export interface EventTrigger {
  type: "event";
  names: NameBits;
  matches(event: Event): boolean;
}

export interface Occasion {
  profile: Figures & { id: string };
  now: number;
  /** Only with `on: event`. */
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
