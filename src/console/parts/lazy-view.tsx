import { type ComponentType, lazy, type ReactNode, useEffect } from "react";
import { call, isUnreachable } from "../api/http.ts";
import { useReachable } from "../api/reach.ts";
import { Loading } from "./states.tsx";

/** A view whose code is fetched when it is first opened. If the server is down then, it waits for it. */
export function lazyView(load: () => Promise<{ default: ComponentType }>): ComponentType {
  return lazy(() =>
    load().catch(async (error) => {
      const isDown = await call("/config").then(() => false, isUnreachable);
      if (!isDown) throw error;
      return { default: ReloadWhenReachable };
    }),
  );
}

/** A browser may remember a failed import for as long as the page lives. */
function ReloadWhenReachable(): ReactNode {
  const isReachable = useReachable();
  useEffect(() => {
    if (isReachable) location.reload();
  }, [isReachable]);
  return <Loading />;
}
