import { z } from "zod";
import { NO_AUDIENCE, NO_PROFILE, type Operations } from "./operation.ts";
import { atQuery } from "./parameters.ts";

const BUSY = { 429: "Too many queries and exports are running; see Retry-After" };
const BUILDING = { 503: "The entity type is being built from history" };
const BAD_QUESTION = { 400: "A definition or an expression is wrong, or too costly", ...BUSY, ...BUILDING };

/** Asking about many profiles at once: queries, drafts and exports. */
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
  query: {
    method: "POST",
    path: "/api/query",
    summary: "Count the profiles or entities that match a condition, and give the first rows",
    rights: ["query"],
    body: "RankedQuestion",
    answer: "Query",
    canStream: true,
    failures: BAD_QUESTION,
  },
  compare: {
    method: "POST",
    path: "/api/compare",
    summary: "What other attributes and audiences would change, over all profiles",
    rights: ["query"],
    body: "Proposal",
    answer: "Comparison",
    canStream: true,
    failures: BAD_QUESTION,
  },
  exportEvents: {
    method: "POST",
    path: "/api/export/events",
    summary: "Every event, with its profile id",
    rights: ["export"],
    answer: "application/jsonl",
    failures: BUSY,
  },
  exportProfiles: {
    method: "POST",
    path: "/api/export/profiles",
    summary: "Every profile",
    rights: ["export"],
    query: atQuery,
    answer: "application/jsonl",
    failures: BUSY,
  },
  exportEntities: {
    method: "POST",
    path: "/api/export/entities/:type",
    summary: "Every entity of a type",
    rights: ["export"],
    query: atQuery,
    answer: "application/jsonl",
    failures: { 404: "No such type", ...BUSY, ...BUILDING },
  },
  exportAudience: {
    method: "POST",
    path: "/api/export/audiences/:name",
    summary: "An audience's profiles or entities",
    rights: ["export"],
    query: atQuery,
    answer: "application/jsonl",
    failures: { ...NO_AUDIENCE, ...BUSY, ...BUILDING },
  },
  exportQuery: {
    method: "POST",
    path: "/api/export/query",
    summary: "Every profile that matches a condition, whole or as chosen columns",
    rights: ["query", "export"],
    query: z.object({
      format: z
        .enum(["jsonl", "csv"], "format is jsonl or csv.")
        .optional()
        .describe("With `csv`, the answer is text/csv"),
    }),
    body: "Question",
    answer: "application/jsonl",
    failures: BAD_QUESTION,
  },
  exportRows: {
    method: "POST",
    path: "/api/export/rows",
    summary: "People's attributes, each as of its own instant",
    rights: ["query", "export"],
    body: "Moments",
    answer: "application/jsonl",
    failures: BAD_QUESTION,
  },
  exportPerson: {
    method: "POST",
    path: "/api/export/person/:ref",
    summary: "All that is held about one person, and nothing that names anyone else",
    rights: ["export"],
    answer: "application/jsonl",
    failures: { ...NO_PROFILE, 409: "Several people share the identifier", ...BUSY },
  },
  exportFirings: {
    method: "POST",
    path: "/api/export/firings",
    summary: "The records of firings",
    rights: ["export"],
    query: z.object({ action: z.string().optional().describe("Only this action's") }),
    answer: "application/jsonl",
    failures: BUSY,
  },
} as const satisfies Operations;
