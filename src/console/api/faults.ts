// When the server fails, every read of a view fails alike. The shell reports that once, for as long as it lasts.
import { notifyManager, type Query, QueryCache } from "@tanstack/react-query";
import { useSyncExternalStore } from "react";
import { isServerFault, isUnreachable } from "./http.ts";

/** A query forgets its error while it tries again, which would make the report flicker. */
const faults = new WeakMap<object, string>();

export const queryCache = new QueryCache({
  onError(error, query) {
    if (isServerFault(error) && !isUnreachable(error)) faults.set(query, error.message);
    else faults.delete(query);
    notify(query);
  },
  onSuccess(_, query) {
    if (faults.delete(query)) notify(query);
  },
});

function notify(query: Query<unknown, unknown, unknown>): void {
  queryCache.notify({ type: "observerResultsUpdated", query });
}

export function subscribeToReads(listener: () => void): () => void {
  return queryCache.subscribe(notifyManager.batchCalls(listener));
}

function currentFault(): string | undefined {
  return queryCache
    .findAll({ type: "active" })
    .map((query) => faults.get(query))
    .find(Boolean);
}

/** What the server has said of its own failure, while some read in view still meets it. */
export function useServerFault(): string | undefined {
  return useSyncExternalStore(subscribeToReads, currentFault);
}
