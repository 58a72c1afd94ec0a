// A read makes several trips to the store, and each needs a turn of the event loop and a free core.
// So bulk work (ingest and rollups) runs in short slices, and stands aside for reads.

const SLICE_MS = 0.4;
/** A read that takes longer than this is a long one, and loses its right of way. */
const RIGHT_OF_WAY_MS = 15;
const MAX_CREDIT_MS = 100;

const waiting: (() => void)[] = [];
let sliceEndsAt: number | undefined;
let urgentReads = 0;
/** Time unpaused less time paused, so that bulk work keeps half of the time however many reads there are. */
let creditMs = MAX_CREDIT_MS;
let creditCountedAt = 0;

/** Resolves when a piece of bulk work may begin: after those that asked earlier. */
export async function myTurn(): Promise<void> {
  if (waiting.length > 0 || mustWait()) await new Promise<void>((begin) => waiting.push(begin));
}

/** Work that has begun asks between its steps, and awaits `myTurnAgain` on a yes. */
export function mustWait(): boolean {
  if (urgentReads > 0) return true;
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

/** Pauses bulk work while the read runs. */
export function withRightOfWay<Result>(read: Promise<Result>): Promise<Result> {
  countCredit();
  if (creditMs <= 0) return read;
  urgentReads++;
  let timer: NodeJS.Timeout | undefined;
  const end = (): void => {
    if (!timer) return;
    clearTimeout(timer);
    timer = undefined;
    countCredit();
    // In the next turn, when the answer has been sent.
    if (--urgentReads === 0) setImmediate(letNextIn);
  };
  timer = setTimeout(end, RIGHT_OF_WAY_MS);
  read.then(end, end);
  return read;
}

function letNextIn(): void {
  if (waiting.length === 0 || mustWait()) return;
  waiting.shift()?.();
  // A tick queued from a microtask runs after all of them, when that work has done its step.
  queueMicrotask(() => process.nextTick(letNextIn));
}

function countCredit(): void {
  const elapsedMs = performance.now() - creditCountedAt;
  creditCountedAt += elapsedMs;
  creditMs = Math.min(creditMs + (urgentReads > 0 ? -elapsedMs : elapsedMs), MAX_CREDIT_MS);
}
