import { type UseQueryResult, useQuery } from "@tanstack/react-query";
import { queryClient } from "../../api/queries.ts";
import type { Profile } from "../../api/types.ts";

interface Source<Data> {
  /** With null it waits. */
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
    // They must not change unannounced, just before a click.
    staleTime: Number.POSITIVE_INFINITY,
  });
  // Events are left out, or an active person could never be confirmed.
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
