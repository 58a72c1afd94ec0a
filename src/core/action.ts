import type { ActionSettings, PolicySettings } from "./config/action-settings.ts";
import type { Condition, Figures } from "./config/definitions.ts";
import type { EntityFigures, EntityRead, EntityType } from "./entities/entity.ts";
import type { Event } from "./event.ts";
import type { Term } from "./expression/terms.ts";
import type { Json } from "./json.ts";
import type { NameSet } from "./name-set.ts";
import type { Webhook } from "./webhook.ts";
import type { Window } from "./window.ts";

export interface Action extends Capped {
  name: string;
  /** Set if it fires for entities, because its audience is theirs. */
  entityType: string | undefined;
  /** The types whose figures its expressions read. */
  entitiesRead: string[];
  /** What its records can hold of a person's entities, in their terms and payloads. */
  entityReads: EntityRead[];
  on: EventTrigger | { type: "entered" | "exited"; audience: string } | { type: "erased" | "manual" };
  /** Whether the profile is in the action's `audience` and meets its `when` condition. */
  holds(scope: ActionScope): boolean;
  /** The terms of its `when` condition. */
  explain(scope: ActionScope): Term[];
  summary: ActionSummary;
  policy: Policy | undefined;
  /** The percentage of people who are kept from it. */
  holdout: number | undefined;
  goal: Goal | undefined;
  /** A delivery that has not succeeded in this time is cancelled. */
  expiresMs: number | undefined;
  isPublic: boolean;
  /** Whether imports and changed definitions fire it too. */
  backfill: boolean;
  payload(scope: ActionScope): Json;
  /** Whether the payload has an expression, and so says something of the person. */
  isPersonal: boolean;
  webhook: Webhook<ActionScope> | undefined;
}

/** The settings that an operator may see: all but the payload and the webhook. */
export interface ActionSummary
  extends Omit<ActionSettings, "payload" | "webhook" | "policy" | "goal" | "expires"> {
  name: string;
  policy?: (PolicySettings & { name: string }) | undefined;
  hasWebhook: boolean;
  goal?: (Omit<NonNullable<ActionSettings["goal"]>, "within"> & { withinMs: number }) | undefined;
  expiresMs?: number | undefined;
}

/** A condition and a cap that several actions share. */
export interface Policy extends Capped {
  name: string;
  settings: PolicySettings;
  when: Condition | undefined;
}

export interface Capped {
  /** A hash of the name, for use in row keys. */
  key: string;
  cap: Cap | undefined;
}

export interface Cap {
  count: number;
  window: Window | undefined;
  /** It counts for the entity of this type too. */
  per: EntityType | undefined;
}

export interface EventTrigger {
  type: "event";
  names: NameSet;
  matches(event: Event): boolean;
}

export interface Goal {
  withinMs: number;
  matches(event: Event): boolean;
  valueOf(event: Event): Json;
}

export interface ActionScope {
  profile: Figures & { id: string; identifiers: { type: string; value: string; shared: boolean }[] };
  now: number;
  /** By type: the entities that its expressions read, or the one that it fires for. */
  entities?: Record<string, EntityFigures & { key: string }> | undefined;
  /** Set only for an action that an event triggers. */
  event?: Event | undefined;
  /** Set only for a webhook. */
  payload?: Json;
}
