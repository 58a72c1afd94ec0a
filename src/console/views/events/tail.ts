import { keepPreviousData, type UseQueryResult, useQuery, useQueryClient } from "@tanstack/react-query";
import { call, withQuery } from "../../api/http.ts";
import type { LatestEvents } from "../../api/types.ts";
import { keywordOf, matches } from "../../parts/event-text.ts";

// However fast events come, the page and the server do no more than this.
const POLL_MS = 1000;
const EVENTS_PER_POLL = 50;
/** The server finds a filter's keyword anywhere in an event, so more must be fetched than will match. */
const CANDIDATES_PER_POLL = 500;
const KEPT_EVENTS = 200;

/** The latest events that match the filter, newest first. */
export function useTail(filter: string, isPaused: boolean): UseQueryResult<LatestEvents> {
  const client = useQueryClient();
  return useQuery({
    queryKey: ["tail", filter],
    enabled: !isPaused,
    refetchInterval: POLL_MS,
    refetchOnWindowFocus: false,
    placeholderData: keepPreviousData,
    structuralSharing: false,
    async queryFn({ queryKey, signal }) {
      const { cursor, events = [] } = client.getQueryData<LatestEvents>(queryKey) ?? {};
      const limit = filter ? CANDIDATES_PER_POLL : EVENTS_PER_POLL;
      const path = withQuery("/events", { limit, cursor, containing: keywordOf(filter) });
      const latest = await call<LatestEvents>(path, { signal });
      const known = new Set(events.map(({ key }) => key));
      const found = latest.events.filter((event) => !known.has(event.key) && matches(event, filter));
      return {
        cursor: latest.cursor,
        isSample: latest.isSample || (cursor !== undefined && found.length > EVENTS_PER_POLL),
        events: [...found.slice(0, EVENTS_PER_POLL), ...events].slice(0, KEPT_EVENTS),
      };
    },
  });
}
