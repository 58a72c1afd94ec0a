// Whether the server answered the latest request.
import { useSyncExternalStore } from "react";

const listeners = new Set<() => void>();
let wasReached = true;

export function isReachable(): boolean {
  return wasReached;
}

export function useReachable(): boolean {
  return useSyncExternalStore(onReachChange, isReachable);
}

export function onReachChange(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export function setReachable(isReached: boolean): void {
  if (isReached === wasReached) return;
  wasReached = isReached;
  for (const listener of listeners) listener();
}
