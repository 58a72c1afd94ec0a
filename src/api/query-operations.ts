import { NO_AUDIENCE, type Operations } from "./operation.ts";
import { atQuery } from "./parameters.ts";

/** Asking about many profiles at once: drafts and exports. */
export const QUERY_OPERATIONS = {
  preview: {
    method: "POST",
    path: "/api/preview",
    summary: "Try attributes and audiences on stored profiles, changing nothing",
    rights: ["query"],
    body: "Draft",
    answer: "Preview",
    failures: { 400: "The body has no definitions" },
  },
  exportEvents: {
    method: "POST",
    path: "/api/export/events",
    summary: "Every event, with its profile id",
    rights: ["export"],
    answer: "application/jsonl",
  },
  exportProfiles: {
    method: "POST",
    path: "/api/export/profiles",
    summary: "Every profile",
    rights: ["export"],
    query: atQuery,
    answer: "application/jsonl",
  },
  exportAudience: {
    method: "POST",
    path: "/api/export/audiences/:name",
    summary: "An audience's profiles",
    rights: ["export"],
    query: atQuery,
    answer: "application/jsonl",
    failures: NO_AUDIENCE,
  },
} as const satisfies Operations;
