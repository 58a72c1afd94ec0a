import type { ReactNode } from "react";
import { useReachable } from "../api/reach.ts";
import { useTicking } from "./ticking.ts";

const STALE_MS = 6000;

interface LiveBadgeProps {
  /** The read that is being polled. */
  query: { dataUpdatedAt: number; error: Error | null };
  children?: string;
}

/** It is green only while answers keep coming. */
export function LiveBadge({ query: { dataUpdatedAt, error }, children = "Live" }: LiveBadgeProps): ReactNode {
  const isFresh = useTicking(() => Date.now() - dataUpdatedAt < STALE_MS);
  const isReachable = useReachable();
  if (dataUpdatedAt === 0) return null;
  return isFresh && isReachable && !error ? (
    <span className="badge live">{children}</span>
  ) : (
    <span className="badge warn">Not updating</span>
  );
}
