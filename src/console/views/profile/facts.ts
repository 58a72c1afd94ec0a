import { type UseQueryResult, useQuery } from "@tanstack/react-query";
import { queryClient } from "../../api/queries.ts";
import type { Profile } from "../../api/types.ts";

interface Source<Data> {
  /** The query's key. While it is null, nothing is read. */
  key: unknown[] | null;
  read(signal?: AbortSignal): Promise<Data>;
  peopleIn(data: Data): Profile[];
}

export interface Facts<Data> {
  query: UseQueryResult<Data>;
  /** Throws, and shows the new facts, if they are no longer about the same people. */
  recheck(): Promise<void>;
}

/** What a dialog asks an operator to confirm. It is read when the dialog opens. */
export function useFacts<Data>({ key, read, peopleIn }: Source<Data>): Facts<Data> {
  const query = useQuery({
    queryKey: ["facts", key],
    queryFn: ({ signal }) => read(signal),
    enabled: key !== null,
    // The facts must not change by themselves just before the operator clicks.
    staleTime: Number.POSITIVE_INFINITY,
  });
  // The comparison leaves out events. Otherwise an active person could never be confirmed.
  const whoIn = (data: Data): string =>
    JSON.stringify(peopleIn(data).map(({ id, identifiers }) => [id, identifiers]));
  const shown = query.data;
  const recheck = async (): Promise<void> => {
    if (shown && whoIn(shown) === whoIn(await read())) return;
    await queryClient.invalidateQueries();
    throw new Error("The identifiers have changed, so nothing was done. Check them, and confirm again.");
  };
  return { query, recheck };
}
