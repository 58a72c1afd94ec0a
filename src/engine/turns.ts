// A read makes several trips to the store, and each needs a turn of the event loop and a free core.
// So bulk work (ingest, rollups, long histories) runs in short slices, and stands aside for reads.

const SLICE_MS = 0.4;
/** A read that takes longer than this is a long one, and loses its right of way. */
const RIGHT_OF_WAY_MS = 15;
const MAX_CREDIT_MS = 100;

let sliceEndsAt: number | undefined;
let urgentReads = 0;
let pause: Promise<void> | undefined;
let resume = (): void => {};
/** Time unpaused less time paused, so that bulk work keeps half of the time however many reads there are. */
let creditMs = MAX_CREDIT_MS;
let creditCountedAt = 0;

/** Bulk work asks between its steps, and awaits `myTurn` on a yes. */
export function mustWait(): boolean {
  return pause !== undefined || isSliceSpent();
}

/** Those who wait go on in the order in which they began. */
export async function myTurn(): Promise<void> {
  while (mustWait()) await (pause ?? new Promise(setImmediate));
}

/** For a read that has turned out to be long: it shares slices, but does not stand aside for itself. */
export async function nextSlice(): Promise<void> {
  while (isSliceSpent()) await new Promise(setImmediate);
}

/** Pauses bulk work while the read runs. */
export function withRightOfWay<Result>(read: Promise<Result>): Promise<Result> {
  countCredit();
  if (creditMs <= 0) return read;
  urgentReads++;
  pause ??= new Promise((resolve) => {
    resume = resolve;
  });
  let timer: NodeJS.Timeout | undefined;
  const end = (): void => {
    if (!timer) return;
    clearTimeout(timer);
    timer = undefined;
    countCredit();
    if (--urgentReads > 0) return;
    pause = undefined;
    // After the answer is sent.
    setImmediate(resume);
  };
  timer = setTimeout(end, RIGHT_OF_WAY_MS);
  read.then(end, end);
  return read;
}

function countCredit(): void {
  const elapsedMs = performance.now() - creditCountedAt;
  creditCountedAt += elapsedMs;
  creditMs = Math.min(creditMs + (pause ? -elapsedMs : elapsedMs), MAX_CREDIT_MS);
}

function isSliceSpent(): boolean {
  if (sliceEndsAt !== undefined) return performance.now() > sliceEndsAt;
  sliceEndsAt = performance.now() + SLICE_MS;
  setImmediate(() => {
    sliceEndsAt = undefined;
  });
  return false;
}
