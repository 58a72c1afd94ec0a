import { z } from "zod";
import { COLLECTOR_FAILURES } from "./collector-operations.ts";
import { NO_PROFILE, type Operations } from "./operation.ts";
import { pageQuery } from "./parameters.ts";

const NO_ACTION = { 404: "No such action" };
const NO_SYNC = { 404: "No such sync" };

const action = z.string().optional().describe("Only this action's");
export const recordQuery = pageQuery.extend({
  action,
  id: z.string().optional().describe("Only the firing with this id"),
});
const failureFilter = {
  action,
  state: z.enum(["retrying", "failed"], "state is retrying or failed.").optional(),
};

/** Reaching people: consent, decisions, firings, deliveries and syncs. */
export const ACTION_OPERATIONS = {
  decide: {
    method: "POST",
    path: "/api/decide",
    summary: "Store one event, and get its profile and the actions that it fires",
    rights: ["decide"],
    rawBody: "SegmentMessage",
    answer: "Decision",
    failures: COLLECTOR_FAILURES,
  },
  listFirings: {
    method: "GET",
    path: "/api/firings",
    summary: "The latest firings, newest first",
    query: pageQuery.extend({ action }),
    answer: "FiringPage",
  },
  listDeliveries: {
    method: "GET",
    path: "/api/deliveries",
    summary: "Webhook deliveries that have failed, oldest first",
    query: pageQuery.extend(failureFilter),
    answer: "DeliveryPage",
  },
  retryDelivery: {
    method: "POST",
    path: "/api/deliveries/:id/retry",
    summary: "Try a delivery again now",
    rights: ["send"],
    answer: "Success",
    status: 202,
    failures: { 404: "No such delivery is waiting" },
  },
  retryDeliveries: {
    method: "POST",
    path: "/api/deliveries/retry",
    summary: "Try all the deliveries that have failed again now",
    rights: ["send"],
    query: z.object(failureFilter),
    answer: "Retried",
    status: 202,
  },
  stateConsent: {
    method: "POST",
    path: "/api/consent",
    summary: "Grant or refuse one purpose for an identifier",
    rights: ["send"],
    body: "Statement",
    answer: "Success",
    failures: { 409: "The identifier has statements for too many purposes" },
  },
  listRecords: {
    method: "GET",
    path: "/api/profiles/:ref/firings",
    summary: "The records of a person's firings, newest first",
    query: recordQuery,
    answer: "RecordPage",
    failures: NO_PROFILE,
  },
  getResults: {
    method: "GET",
    path: "/api/actions/:name/results",
    summary: "What an action's firings came to, from a read of all its records",
    answer: "Results",
    failures: NO_ACTION,
  },
  fire: {
    method: "POST",
    path: "/api/actions/:name/fire",
    summary: "Fire an action for the next members of an audience, once for each person and run",
    rights: ["send"],
    body: "Run",
    answer: "RunPage",
    failures: {
      404: "No such action or audience",
      409: "The action cannot be fired, or the member lists are being built",
    },
  },
  listSyncs: {
    method: "GET",
    path: "/api/syncs",
    summary: "The syncs, and how far each has got",
    answer: "Syncs",
  },
  listRefusedRecords: {
    method: "GET",
    path: "/api/syncs/:name/refused",
    summary: "The records that the other side refuses",
    query: pageQuery,
    answer: "RefusedPage",
    failures: NO_SYNC,
  },
  previewSync: {
    method: "POST",
    path: "/api/syncs/:name/preview",
    summary: "The records that a sync would add, keep and remove, changing nothing",
    rights: ["export", "query"],
    body: "SyncDraft",
    answer: "application/jsonl",
    failures: NO_SYNC,
    isInternal: true,
  },
  retrySync: {
    method: "POST",
    path: "/api/syncs/:name/retry",
    summary: "End a sync's wait, and try its refused records again now",
    rights: ["send"],
    answer: "Success",
    status: 202,
    failures: NO_SYNC,
  },
} as const satisfies Operations;
