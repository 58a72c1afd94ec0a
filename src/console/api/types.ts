// The answers of the public API, as /openapi.json describes them.
import type { Json, Profile } from "../../client/client.ts";

export type { Change, Json, Profile } from "../../client/client.ts";

export type Kind = "account" | "contact" | "device";

export interface Config {
  access: "all" | "read";
  isDemo: boolean;
  sources: string[] | null;
  snowplowAppIds: string[] | null;
  identity: { types: { name: string; kind: Kind; limit: number }[]; ignore: string[] };
  audiences: { name: string; condition: string }[];
  actions: Action[];
  definitions: string;
  vocabulary: {
    aggregates: Record<string, string[]>;
    periods: string[];
    functions: string[];
    eventFields: string[];
  };
}

export interface Action {
  name: string;
  on: { event?: string | string[]; where?: string; entered?: string; exited?: string };
  audience?: string;
  when?: string;
  cap?: { count: number; window?: string };
  public: boolean;
  hasWebhook: boolean;
}

export interface Status {
  version: string;
  startedAt: string;
  roles: string[];
  backlog: number;
  backlogSeconds: number;
  events: Record<"stored" | "excluded" | "rejected", number>;
  junk: Record<string, number>;
  deliveries: Record<"pending" | "failed", number>;
  cluster?: { servers: number };
}

export interface Activity {
  hasEvents: boolean;
  steps: { time: string; stored: number; rejected: number; p50: number | null; p99: number | null }[];
}

export interface AudienceSizes {
  audiences: { name: string; size: number }[];
}

export interface Event {
  id: string;
  type: string;
  event: string;
  time: string;
  receivedAt: string;
  source: string;
  ids: Record<string, string | string[]>;
  properties: Json;
  traits: Json;
  context: Json;
}

export interface LatestEvents {
  events: (Event & { key: string; ref: string })[];
  cursor: string;
  isSample: boolean;
}

export interface Link {
  identifiers: [string, string];
  by: "event" | "merge";
  event: Pick<Event, "id" | "event" | "time"> | null;
  /** Of one that is ignored. */
  rule?: "limit" | "crowd" | "tangle" | "unlink";
  reason?: string;
}

export interface Verdict {
  name: string;
  member: boolean;
  condition: string;
  terms: { expression: string; value: Json; values: Record<string, Json> }[];
}

export interface Explanation {
  links: Link[];
  ignored: Link[];
  audiences: Verdict[];
}

export interface Found {
  profiles: Profile[];
}
