import { Signal, useSignal } from "./signal.ts";

/** A request that has waited this long sets off a probe. */
const PATIENCE_MS = 3000;
const PROBE_TIMEOUT_MS = 5000;

/** Whether the server answered the latest request. */
export const reachable = new Signal(true);

let probe: Promise<boolean> | undefined;

export function useReachable(): boolean {
  return useSignal(reachable);
}

/**
 * Runs a request, and aborts it if the server has hung. Some requests rightly take minutes, so none has a time limit.
 * The server counts as hung only if it does not answer a trivial request either.
 */
export async function unlessHung<Result>(request: (hung: AbortSignal) => Promise<Result>): Promise<Result> {
  const hung = new AbortController();
  let isWaiting = true;
  const timer = setInterval(async () => {
    probe ??= answersAtAll().finally(() => {
      probe = undefined;
    });
    if (!(await probe) && isWaiting) hung.abort();
  }, PATIENCE_MS);
  try {
    return await request(hung.signal);
  } finally {
    isWaiting = false;
    clearInterval(timer);
  }
}

function answersAtAll(): Promise<boolean> {
  const late = new AbortController();
  setTimeout(() => late.abort(), PROBE_TIMEOUT_MS);
  return fetch("health", { method: "HEAD", cache: "no-store", signal: late.signal }).then(
    () => true,
    () => false,
  );
}
