import { type UseQueryResult, useQuery } from "@tanstack/react-query";
import { entityResource } from "../../api/entities.ts";
import { call, hasStatus, withQuery } from "../../api/http.ts";
import { LIVE_MS } from "../../api/queries.ts";
import type { Config, Entity, EntityName } from "../../api/types.ts";

export type EntityState = Entity | "missing" | "building";

/** A type that is being built is no fault of the server's, so it is an answer here, and is asked for again. */
export function useEntity(name: EntityName): UseQueryResult<EntityState> {
  return useQuery({
    queryKey: ["entity", name],
    queryFn: ({ signal }) => readEntity(name, "", signal),
    refetchInterval: ({ state }) => state.data === "building" && LIVE_MS,
  });
}

/** While `at` is empty, nothing is read. The last answer stays in view while another time is read. */
export function usePastEntity(name: EntityName, at: string): UseQueryResult<EntityState> {
  return useQuery({
    queryKey: ["past entity", name, at],
    queryFn: ({ signal }) => readEntity(name, at, signal),
    enabled: at !== "",
    refetchOnWindowFocus: false,
    placeholderData: (last) => last,
  });
}

async function readEntity(name: EntityName, at: string, signal: AbortSignal): Promise<EntityState> {
  if (!name.key.trim()) return "missing";
  try {
    return await call<Entity>(withQuery(entityResource(name), { at }), { signal });
  } catch (error) {
    if (hasStatus(error, 404)) return "missing";
    // A store that is down answers 503 too.
    if (!hasStatus(error, 503)) throw error;
    const { entities } = await call<Config>("/config", { signal });
    if (entities.some((type) => type.name === name.type && type.isBuilding)) return "building";
    throw error;
  }
}
