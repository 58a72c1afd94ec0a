import { type UseQueryResult, useQuery } from "@tanstack/react-query";
import { call, hasStatus } from "../../api/http.ts";
import { queryClient } from "../../api/queries.ts";

export type Pair = [string, string];

export interface Correction {
  name: "merge" | "unlink";
  pair: Pair;
}

/** What an operator has asked to do, and has yet to confirm. */
export type Change =
  { kind: "merge" | "erase" } | { kind: "unlink"; pair: Pair } | { kind: "undo"; correction: Correction };

/** What a dialog asks an operator to confirm. With a body, the request is a POST. While the path is null, nothing is read. */
export function usePreview<Answer>(path: string | null, body?: object): UseQueryResult<Answer> {
  return useQuery({
    queryKey: ["change preview", path, body],
    queryFn: ({ signal }) => call<Answer>(path as string, { method: body ? "POST" : "GET", body, signal }),
    enabled: path !== null,
    // It must not change by itself just before the operator clicks.
    staleTime: Number.POSITIVE_INFINITY,
  });
}

/** If the server has refused a change because its preview was out of date, this shows the new one. It always throws. */
export async function showWhatChanged(error: unknown): Promise<never> {
  if (!hasStatus(error, 409)) throw error;
  await queryClient.invalidateQueries();
  throw new Error(`${(error as Error).message} Check what is shown now.`);
}
