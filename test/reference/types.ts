export type Json = null | boolean | number | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

export type Kind = "account" | "contact" | "device";

export interface TypeConfig {
  name: string;
  kind?: Kind;
  limit?: number;
  from?: string;
}

export interface EventFilter {
  event?: string | string[];
  where?: string;
}

export interface AttributeConfig extends EventFilter {
  value?: string;
  aggregate?: string;
  of?: string;
  each?: string;
  by?: string;
  once_per?: string;
  since?: string | string[];
  window?: string;
  limit?: number;
  order?: string;
  unique?: boolean;
  gap?: string;
  within?: string;
  steps?: EventFilter[];
}

export interface EntityConfig {
  key: string;
  traits_from?: string | string[];
  attributes?: Record<string, AttributeConfig>;
  audiences?: Record<string, string>;
}

export interface Config {
  entities?: Record<string, EntityConfig>;
  timezone?: string;
  week_starts?: string;
  exclude?: string;
  retention?: string;
  identity: { namespace: string; ignore?: (string | number)[]; types?: TypeConfig[] };
  attributes?: Record<string, AttributeConfig>;
  audiences?: Record<string, string>;
}

export interface Identifier {
  type: string;
  value: string;
}

export interface Profile {
  id: string;
  identifiers: (Identifier & { shared: boolean })[];
  traits: JsonObject;
  attributes: JsonObject;
  audiences: string[];
  consent: Record<string, boolean>;
  /** It is set only if the configuration has entity types. */
  entities?: Record<string, string>;
  eventCount: number;
  firstSeen: string;
  lastSeen: string;
}

export interface Entity {
  type: string;
  key: string;
  traits: JsonObject;
  attributes: JsonObject;
  audiences: string[];
  eventCount: number;
  firstSeen: string | null;
  lastSeen: string | null;
}

export interface Event {
  id: string;
  type: string;
  event: string;
  time: number;
  receivedAt: number;
  position: number;
  source: string;
  groupId: Json;
  ids: JsonObject;
  properties: JsonObject;
  traits: JsonObject;
  context: JsonObject;
  /** Each copy of an event has an object of its own here, by which it is known whatever the identity rules are. */
  arrival?: { batch: number; isHistory: boolean };
}
