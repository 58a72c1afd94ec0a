// Bulk work (ingest, the background, exports) runs in short slices, so that a read never waits long for the thread.
// A decision makes several writes, and each needs a free core and an empty queue. So bulk work stands aside for it.

/** A slice is as long as the other work before it took, within these limits. So bulk work gets its half of a busy thread. */
const MIN_SLICE_MS = 0.4;
const MAX_SLICE_MS = 3;
/** A decision that takes longer than this loses its right of way. */
const RIGHT_OF_WAY_MS = 30;
const MAX_CREDIT_MS = 100;

const waiting: (() => void)[] = [];
let sliceEndsAt: number | undefined;
/** When the last slice ran out, if any work was left waiting. */
let starvedSince: number | undefined;
let urgent = 0;
/** Time unpaused less time paused, so that bulk work keeps half of the time however many decisions there are. */
let creditMs = MAX_CREDIT_MS;
let creditCountedAt = 0;

/** Resolves when a piece of bulk work may begin: after those that asked earlier. */
export async function yieldToOthers(): Promise<void> {
  if (waiting.length > 0 || shouldYield()) await new Promise<void>((begin) => waiting.push(begin));
}

/** Work that has begun asks between its steps, and on a yes awaits `yieldToOthers` or `yieldToReads`. */
export function shouldYield(): boolean {
  if (urgent > 0) return true;
  if (sliceEndsAt !== undefined) return performance.now() > sliceEndsAt;
  const now = performance.now();
  sliceEndsAt = now + Math.min(Math.max(now - (starvedSince ?? now), MIN_SLICE_MS), MAX_SLICE_MS);
  setImmediate(() => {
    starvedSince = waiting.length > 0 ? sliceEndsAt : undefined;
    sliceEndsAt = undefined;
    letNextIn();
  });
  return false;
}

/** Goes ahead of those who wait, so that only one request's parsed events are in memory at a time. */
export function yieldToReads(): Promise<void> {
  return new Promise((goOn) => waiting.unshift(goOn));
}

/** Pauses bulk work while the decision is made. */
export function withPriority<Result>(work: Promise<Result>): Promise<Result> {
  countCredit();
  if (creditMs <= 0) return work;
  urgent++;
  let timer: NodeJS.Timeout | undefined;
  const end = (): void => {
    if (!timer) return;
    clearTimeout(timer);
    timer = undefined;
    countCredit();
    // In the next turn, when the answer has been sent.
    if (--urgent === 0) setImmediate(letNextIn);
  };
  timer = setTimeout(end, RIGHT_OF_WAY_MS);
  work.then(end, end);
  return work;
}

function letNextIn(): void {
  if (waiting.length === 0 || shouldYield()) return;
  waiting.shift()?.();
  // A tick queued from a microtask runs after all of them, when that work has done its step.
  queueMicrotask(() => process.nextTick(letNextIn));
}

function countCredit(): void {
  const elapsedMs = performance.now() - creditCountedAt;
  creditCountedAt += elapsedMs;
  creditMs = Math.min(creditMs + (urgent > 0 ? -elapsedMs : elapsedMs), MAX_CREDIT_MS);
}
