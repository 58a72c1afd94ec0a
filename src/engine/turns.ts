// Bulk work (ingest, the background, exports) runs in short slices, so that a read never waits long for the thread.

const SLICE_MS = 0.4;

const waiting: (() => void)[] = [];
let sliceEndsAt: number | undefined;

/** Resolves when a piece of bulk work may begin: after those that asked earlier. */
export async function myTurn(): Promise<void> {
  if (waiting.length > 0 || mustWait()) await new Promise<void>((begin) => waiting.push(begin));
}

/** Work that has begun asks between its steps, and on a yes awaits `myTurn` or `myTurnAgain`. */
export function mustWait(): boolean {
  if (sliceEndsAt !== undefined) return performance.now() > sliceEndsAt;
  sliceEndsAt = performance.now() + SLICE_MS;
  setImmediate(() => {
    sliceEndsAt = undefined;
    letNextIn();
  });
  return false;
}

/** Goes ahead of those who wait, so that only one request's parsed events are in memory at a time. */
export function myTurnAgain(): Promise<void> {
  return new Promise((goOn) => waiting.unshift(goOn));
}

function letNextIn(): void {
  if (waiting.length === 0 || mustWait()) return;
  waiting.shift()?.();
  // A tick queued from a microtask runs after all of them, when that work has done its step.
  queueMicrotask(() => process.nextTick(letNextIn));
}
