import { z } from "zod";
import { quote } from "../core/errors.ts";
import { UUID } from "../core/identity/identifier.ts";
import { ACTION_OPERATIONS } from "./action-operations.ts";
import type { Answers } from "./answers.ts";
import type { Bodies } from "./bodies.ts";
import { COLLECTOR_OPERATIONS } from "./collector-operations.ts";
import { ENTITY_OPERATIONS } from "./entity-operations.ts";
import { NO_AUDIENCE, NO_PROFILE, type Operations } from "./operation.ts";
import { at, atQuery, converted, limit, pageQuery, version } from "./parameters.ts";
import { PROFILE_API_OPERATIONS } from "./profile-api-operations.ts";
import { QUERY_OPERATIONS } from "./query-operations.ts";

const MAX_KEYS = 100;
const SPANS = ["24h", "90d"] as const;
const IMPORT_FORMATS = ["segment", "snowplow"] as const;

const BAD_PAIR = {
  400: "The body does not name two identifiers",
  404: "One is unknown, or there is nothing to undo",
};
const AMBIGUOUS = "Several people use the identifier, and `profiles` lists them";
const OUT_OF_DATE = "`version` is out of date";
const BAD_IMPORT_QUERY = `Give a format (${IMPORT_FORMATS.join(" or ")}) and a sequence (0, 1, 2…).`;

const keys = converted(
  (text) => {
    const given = text.toLowerCase().split(",").filter(Boolean);
    return given.length <= MAX_KEYS && given.every((key) => UUID.test(key)) ? given : null;
  },
  () => `keys is up to ${MAX_KEYS} profile ids or keys, with commas between.`,
)
  .prefault("")
  .describe(`Up to ${MAX_KEYS} profile ids or keys, with commas between`);

/**
 * Every operation of the HTTP API, by its id in the OpenAPI document. To add one, describe it here, add its answer to
 * `answers.ts`, and give it a handler with `route` in `server/routes`.
 */
export const OPERATIONS = {
  ...COLLECTOR_OPERATIONS,
  ...PROFILE_API_OPERATIONS,
  ...ACTION_OPERATIONS,
  ...QUERY_OPERATIONS,
  ...ENTITY_OPERATIONS,

  // Profiles
  getProfile: {
    method: "GET",
    path: "/api/profiles/:ref",
    summary: "A profile, with every acknowledged event",
    query: atQuery,
    answer: "Profile",
    failures: NO_PROFILE,
  },
  listEvents: {
    method: "GET",
    path: "/api/profiles/:ref/events",
    summary: "A profile's events, newest first",
    query: pageQuery.extend({ at }),
    answer: "EventPage",
    failures: NO_PROFILE,
  },
  explainProfile: {
    method: "GET",
    path: "/api/profiles/:ref/explain",
    summary: "A profile's links, and its audiences' terms",
    query: atQuery,
    answer: "Explanation",
    failures: NO_PROFILE,
  },
  eraseProfile: {
    method: "DELETE",
    path: "/api/profiles/:ref",
    summary: "Erase a profile",
    rights: ["erase"],
    query: z.object({ version }),
    answer: "Erasure",
    failures: { ...NO_PROFILE, 409: `${AMBIGUOUS}; or ${OUT_OF_DATE}` },
  },
  previewErasure: {
    method: "GET",
    path: "/api/profiles/:ref/erasure",
    summary: "What erasing the profile would remove",
    rights: ["erase", "read"],
    answer: "ErasurePreview",
    failures: { ...NO_PROFILE, 409: AMBIGUOUS },
  },
  search: {
    method: "GET",
    path: "/api/search",
    summary: "The profiles that a whole value names",
    query: z.object({
      value: z.string().default("").describe("Of any type; or `type:value`, or a profile id"),
    }),
    answer: "Profiles",
  },

  // Events
  listLatestEvents: {
    method: "GET",
    path: "/api/events",
    summary: "The events that arrived last, newest first",
    query: z.object({
      limit,
      cursor: z
        .string()
        .regex(/^([\da-z]{11}|[\da-z]{19})?$/, "cursor is not one that this list has given.")
        .default("")
        .describe("The `cursor` of the answer before"),
      containing: z.string().default("").describe("Text anywhere in the event, in any case"),
    }),
    answer: "LatestEvents",
  },
  listRejected: {
    method: "GET",
    path: "/api/rejected",
    summary: "The latest rejected events, newest first",
    query: pageQuery,
    answer: "RejectedPage",
  },

  // Identity
  listIdentifiers: {
    method: "GET",
    path: "/api/identifiers",
    summary: "The identifier behind each key. An entity's id gives `@type:key`.",
    query: z.object({ keys }),
    answer: "Identifiers",
  },
  getIdentityHealth: {
    method: "GET",
    path: "/api/identity",
    summary: "Crowds and tangles, from a read of every link",
    answer: "IdentityHealth",
  },
  getCoverage: {
    method: "GET",
    path: "/api/identity/coverage",
    summary: "The share of a sample that is tied to an account",
    answer: "Coverage",
  },

  // Corrections
  merge: {
    method: "POST",
    path: "/api/merges",
    summary: "Link two accounts or contacts",
    rights: ["correct"],
    body: "Correction",
    answer: "Success",
    failures: { ...BAD_PAIR, 409: `They would not be one profile, or ${OUT_OF_DATE}` },
  },
  mergeUndo: {
    method: "DELETE",
    path: "/api/merges",
    summary: "Undo the merge",
    rights: ["correct"],
    body: "Pair",
    answer: "Success",
    failures: BAD_PAIR,
  },
  mergePreview: {
    method: "POST",
    path: "/api/merges/preview",
    summary: "The profiles that the merge would give",
    rights: ["correct", "read"],
    body: "Pair",
    answer: "Foresight",
  },
  unlink: {
    method: "POST",
    path: "/api/unlinks",
    summary: "Ignore the link between two identifiers",
    rights: ["correct"],
    body: "Correction",
    answer: "Success",
    failures: { ...BAD_PAIR, 409: OUT_OF_DATE },
  },
  unlinkUndo: {
    method: "DELETE",
    path: "/api/unlinks",
    summary: "Undo the unlink",
    rights: ["correct"],
    body: "Pair",
    answer: "Success",
    failures: BAD_PAIR,
  },
  unlinkPreview: {
    method: "POST",
    path: "/api/unlinks/preview",
    summary: "The profiles that the unlink would give",
    rights: ["correct", "read"],
    body: "Pair",
    answer: "Foresight",
  },
  listAudit: {
    method: "GET",
    path: "/api/audit",
    summary: "Merges, unlinks and erasures, newest first",
    query: pageQuery,
    answer: "AuditPage",
  },

  // Audiences
  listAudiences: {
    method: "GET",
    path: "/api/audiences",
    summary: "The audiences and their sizes",
    answer: "Audiences",
  },
  listMembers: {
    method: "GET",
    path: "/api/audiences/:name/members",
    summary: "An audience's members, by id",
    query: pageQuery,
    answer: "MemberPage",
    failures: NO_AUDIENCE,
  },
  getSizeHistory: {
    method: "GET",
    path: "/api/audiences/:name/history",
    summary: "An audience's size over time",
    query: z.object({
      span: z
        .enum(SPANS, { error: ({ input }) => `span is ${SPANS.join(" or ")}, not ${quote(input)}.` })
        .default("24h"),
    }),
    answer: "SizeHistory",
    failures: NO_AUDIENCE,
  },
  listLatestChanges: {
    method: "GET",
    path: "/api/audiences/:name/changes",
    summary: "An audience's latest entries and exits",
    query: z.object({ limit }),
    answer: "LatestChanges",
    failures: NO_AUDIENCE,
  },
  listChanges: {
    method: "GET",
    path: "/api/changes",
    summary: "The change feed; server-sent events with Accept: text/event-stream",
    query: z.object({
      limit,
      cursor: z.string().optional().describe("The `cursor` of the page before, or `latest`"),
    }),
    answer: "ChangePage",
    canStream: true,
    failures: { 410: "The cursor has expired" },
  },

  // The configuration
  getConfig: {
    method: "GET",
    path: "/api/config",
    summary: "What the server is set to do, with no secrets",
    answer: "Config",
  },
  reload: {
    method: "POST",
    path: "/api/reload",
    summary: "Read the configuration again",
    rights: ["admin"],
    answer: "Success",
    failures: { 409: "It is bad, or needs a restart" },
  },

  // Backups
  backUp: {
    method: "POST",
    path: "/api/backup",
    summary: "A backup, not compressed",
    rights: ["admin"],
    answer: "application/jsonl",
    failures: { 409: "A restore is unfinished" },
  },

  // The import and restore commands
  beginImport: {
    method: "POST",
    path: "/api/imports",
    summary: "An id for an import, and the settings that reading a file needs",
    rights: ["admin"],
    answer: "ImportStart",
    isInternal: true,
  },
  importRows: {
    method: "POST",
    path: "/api/imports/:id/rows",
    summary: "Store the next rows of an import",
    rights: ["admin"],
    query: z.object({
      format: z.enum(IMPORT_FORMATS, BAD_IMPORT_QUERY),
      sequence: z.coerce.number(BAD_IMPORT_QUERY).int().min(0),
    }),
    rawBody: "text/plain",
    answer: "ImportedRows",
    isInternal: true,
  },
  beginRestore: {
    method: "POST",
    path: "/api/restores",
    summary: "Begin to restore a backup",
    rights: ["admin"],
    rawBody: "BackupHeader",
    answer: "RestoreStart",
    isInternal: true,
  },
  restoreRows: {
    method: "POST",
    path: "/api/restores/:id/rows",
    summary: "Store the next rows of a backup",
    rights: ["admin"],
    rawBody: "BackupRows",
    answer: "RestoredRows",
    isInternal: true,
  },
  finishRestore: {
    method: "POST",
    path: "/api/restores/:id/finish",
    summary: "End a restore",
    rights: ["admin"],
    answer: "Success",
    isInternal: true,
  },

  // Monitoring
  getStatus: {
    method: "GET",
    path: "/api/status",
    summary: "The backlog, and counters since the server started",
    answer: "Status",
  },
  getActivity: {
    method: "GET",
    path: "/api/activity",
    summary: "This server's last five minutes",
    answer: "Activity",
  },
  getMetrics: {
    method: "GET",
    path: "/api/metrics",
    summary: "Prometheus metrics",
    answer: "text/plain",
  },
  getHealth: {
    method: "GET",
    path: "/health",
    summary: "Whether the server can serve",
    answer: "Health",
    failures: { 503: "It has lost the store, or its clock is off" },
  },
  getOpenApi: {
    method: "GET",
    path: "/openapi.json",
    summary: "The API, as OpenAPI 3.1",
    answer: "OpenApi",
  },
} as const satisfies Operations;

export type OperationId = keyof typeof OPERATIONS;

/** The names of the parameters in a path. */
type ParameterIn<Path> = Path extends `${string}:${infer Name}/${infer Rest}`
  ? Name | ParameterIn<Rest>
  : Path extends `${string}:${infer Name}`
    ? Name
    : never;

export type ParamsOf<Id extends OperationId> = Record<ParameterIn<(typeof OPERATIONS)[Id]["path"]>, string>;

export type QueryOf<Id extends OperationId> = (typeof OPERATIONS)[Id] extends { query: infer Query }
  ? z.output<Query>
  : never;

export type BodyOf<Id extends OperationId> = (typeof OPERATIONS)[Id] extends {
  body: infer Name extends keyof Bodies;
}
  ? Bodies[Name]
  : never;

/** It is `never` for an operation whose answer is not JSON. */
export type AnswerOf<Id extends OperationId> = Answers[(typeof OPERATIONS)[Id]["answer"] & keyof Answers];
