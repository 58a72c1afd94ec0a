import { COLLECTOR_FAILURES } from "./collector-operations.ts";
import type { Operations } from "./operation.ts";
import { pageQuery } from "./parameters.ts";

/** Reaching people: decisions, firings and deliveries. */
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
    query: pageQuery,
    answer: "FiringPage",
  },
  listDeliveries: {
    method: "GET",
    path: "/api/deliveries",
    summary: "Webhook deliveries that have failed, oldest first",
    query: pageQuery,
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
} as const satisfies Operations;
