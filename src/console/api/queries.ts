import {
  type InfiniteData,
  keepPreviousData,
  QueryClient,
  type UseInfiniteQueryResult,
  type UseQueryResult,
  useInfiniteQuery,
  useQuery,
} from "@tanstack/react-query";
import { createContext, use, useEffect, useSyncExternalStore } from "react";
import { queryCache, subscribeToReads } from "./faults.ts";
import { call, isServerFault, withQuery } from "./http.ts";
import { reachable } from "./reach.ts";
import { onSessionChange } from "./session.ts";
import type { Answers, Config } from "./types.ts";

export const LIVE_MS = 2000;
const RECOVERY_MS = 5000;
const MAX_KEYS = 100;

export const queryClient = new QueryClient({
  queryCache,
  defaultOptions: {
    queries: {
      // A local server can answer even when the browser is offline.
      networkMode: "always",
      // By default an answer is dropped when its view closes, so no view can show a person who has since been erased.
      gcTime: 0,
      retry: (failures, error) => failures < 1 && isServerFault(error),
    },
    mutations: { networkMode: "always" },
  },
});
onSessionChange(() => queryClient.clear());
reachable.subscribe(() => reachable.get() && readFailedAgain());
setInterval(() => reachable.get() && readFailedAgain(), RECOVERY_MS);

/** Without this, a view that does not poll would keep its error after the cause has gone. */
export function readFailedAgain(): void {
  queryClient.refetchQueries(
    { type: "active", predicate: ({ state }) => isServerFault(state.error) },
    { cancelRefetch: false },
  );
}

export const ConfigContext = createContext<Config | null>(null);

export function useConfig(): Config {
  return use(ConfigContext) as Config;
}

/** Keeps `useConfig` fresh for a view that depends on the latest reload. */
export function useFreshConfig(): void {
  useApi<Config>("/config", { everyMs: LIVE_MS });
}

interface QueryOptions {
  everyMs?: number | undefined;
  /** The last answer stays in view while another path is read. */
  isSteady?: boolean;
  /** It is read again only when asked. */
  isCostly?: boolean;
}

/** Reads a path of the API. While the path is null, nothing is read. */
export function useApi<Answer>(
  path: string | null,
  { everyMs, isSteady, isCostly }: QueryOptions = {},
): UseQueryResult<Answer> {
  return useQuery<Answer>({
    queryKey: [path],
    queryFn: ({ signal }) => call<Answer>(path as string, { signal }),
    enabled: path !== null,
    refetchInterval: everyMs,
    staleTime: isCostly ? Number.POSITIVE_INFINITY : 0,
    placeholderData: isSteady ? keepPreviousData : undefined,
  });
}

/** The profiles that a whole value names. While the value is empty, nothing is read. */
export function useSearch(value: string, options?: QueryOptions): UseQueryResult<Answers["Profiles"]> {
  return useApi<Answers["Profiles"]>(value ? withQuery("/search", { value }) : null, options);
}

export type Pages<Item> = UseInfiniteQueryResult<Item[]>;

/** Reads a list page by page. `field` names the answer's field that holds the items. */
export function usePages<Item>(
  path: string,
  field: string,
  { everyMs, isSteady, isPaused }: QueryOptions & { isPaused?: boolean } = {},
): Pages<Item> {
  type Page = Record<string, unknown> & { next: string | null };
  // A read that was under way would move the rows after the pause.
  useEffect(() => {
    if (isPaused) void queryClient.cancelQueries({ queryKey: [path, "pages"] });
  }, [isPaused, path]);
  return useInfiniteQuery({
    queryKey: [path, "pages"],
    enabled: !isPaused,
    queryFn: ({ pageParam, signal }) => call<Page>(withQuery(path, { cursor: pageParam }), { signal }),
    initialPageParam: "",
    getNextPageParam: ({ next }) => next,
    select: ({ pages }) => pages.flatMap((page) => page[field] as Item[]),
    // Every page is read again, so a longer list is kept less fresh.
    refetchInterval: ({ state }) => everyMs && everyMs * (state.data?.pages.length ?? 1),
    placeholderData: isSteady ? keepPreviousData : undefined,
  });
}

/** The first answer that `usePages` has read from a path, for what it says of the whole list. It reads nothing itself. */
export function useFirstPage<Page>(path: string): Page | undefined {
  return useSyncExternalStore(
    subscribeToReads,
    () => queryClient.getQueryData<InfiniteData<Page>>([path, "pages"])?.pages[0],
  );
}

/** The identifier behind each profile's or entity's id, once it is known. It is read again and again, since any may be erased. */
export function useIdentifiers(ids: string[]): Record<string, string | null> {
  const keys = [...new Set(ids)].sort();
  const { data } = useQuery({
    queryKey: ["identifiers", keys],
    refetchInterval: LIVE_MS * Math.max(1, keys.length / MAX_KEYS),
    placeholderData: keepPreviousData,
    async queryFn({ signal }) {
      const found: Record<string, string | null> = {};
      for (let start = 0; start < keys.length; start += MAX_KEYS) {
        const path = withQuery("/identifiers", { keys: keys.slice(start, start + MAX_KEYS).join(",") });
        Object.assign(found, (await call<Answers["Identifiers"]>(path, { signal })).identifiers);
      }
      return found;
    },
  });
  return data ?? {};
}
