import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useId } from "react";
import { call } from "../api/http.ts";
import { LIVE_MS, useFreshConfig } from "../api/queries.ts";
import type { Config } from "../api/types.ts";
import { Loaded, Loading } from "./states.tsx";

interface UnconfiguredProps {
  isIn(config: Config): boolean;
  /** Says that it is missing. */
  children(config: Config): ReactNode;
}

/**
 * Stands in for something that `useConfig` lacks. A reload may have just added it, so the server is asked before it is
 * called missing. The read is this part's own, since the shared one may have begun before the reload.
 */
export function Unconfigured({ isIn, children }: UnconfiguredProps): ReactNode {
  useFreshConfig();
  const latest = useQuery({
    queryKey: ["/config", useId()],
    queryFn: ({ signal }) => call<Config>("/config", { signal }),
    refetchInterval: LIVE_MS,
  });
  return <Loaded query={latest}>{(config) => (isIn(config) ? <Loading /> : children(config))}</Loaded>;
}
