import { z } from "zod";
import { recordQuery } from "./action-operations.ts";
import type { Operations } from "./operation.ts";
import { at, atQuery, pageQuery } from "./parameters.ts";

const NO_ENTITY = { 404: "No such type or entity" };
const READ_FAILURES = { ...NO_ENTITY, 503: "The type is being built from history" };

export const ENTITY_OPERATIONS = {
  searchEntities: {
    method: "GET",
    path: "/api/entities",
    summary: "The entities that a whole value names",
    query: z.object({ value: z.string().default("").describe("A key of any type, or an entity's id") }),
    answer: "Entities",
  },
  getEntity: {
    method: "GET",
    path: "/api/entities/:type/:key",
    summary: "An entity, with every acknowledged event",
    query: atQuery,
    answer: "Entity",
    failures: READ_FAILURES,
  },
  listEntityEvents: {
    method: "GET",
    path: "/api/entities/:type/:key/events",
    summary: "An entity's events, newest first",
    query: pageQuery.extend({ at }),
    answer: "EventPage",
    failures: READ_FAILURES,
  },
  listEntityPeople: {
    method: "GET",
    path: "/api/entities/:type/:key/people",
    summary:
      "The profiles whose entity it is, the most recent first. A page can be short and still have a next.",
    query: pageQuery,
    answer: "ProfilePage",
    failures: READ_FAILURES,
  },
  explainEntity: {
    method: "GET",
    path: "/api/entities/:type/:key/explain",
    summary: "Why an entity is or is not in each audience of its type",
    query: atQuery,
    answer: "EntityExplanation",
    failures: READ_FAILURES,
  },
  listEntityRecords: {
    method: "GET",
    path: "/api/entities/:type/:key/firings",
    summary: "The records of an entity's own firings, newest first",
    query: recordQuery,
    answer: "RecordPage",
    failures: READ_FAILURES,
  },
  previewEntityErasure: {
    method: "GET",
    path: "/api/entities/:type/:key/erasure",
    summary: "What erasing an entity would remove",
    answer: "EntityErasurePreview",
    failures: READ_FAILURES,
  },
  eraseEntity: {
    method: "DELETE",
    path: "/api/entities/:type/:key",
    summary: "Erase an entity's traits, and its events that belong to no person",
    rights: ["erase"],
    answer: "Success",
    failures: NO_ENTITY,
  },
} as const satisfies Operations;
