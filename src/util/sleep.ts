/**
 * Ends early, without an error, on `signal`. `onStart` is given a function that ends it too. It uses the global timer,
 * which a simulation can replace.
 */
export function pause(ms: number, signal?: AbortSignal, onStart?: (end: () => void) => void): Promise<void> {
  return new Promise((resolve) => {
    const end = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", end);
      resolve();
    };
    const timer = setTimeout(end, signal?.aborted ? 0 : ms);
    signal?.addEventListener("abort", end);
    onStart?.(end);
  });
}
