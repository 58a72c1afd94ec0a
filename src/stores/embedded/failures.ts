import { messageOf } from "../../core/errors.ts";
import { StoreUnavailable } from "../../core/store.ts";

/** After a failed write, others are refused for this long without being tried. */
const RETRY_INTERVAL_MS = 500;

/** A write that failed, as it does when the disk is full. */
export class Fault {
  readonly error: StoreUnavailable;
  readonly #retryAt = performance.now() + RETRY_INTERVAL_MS;

  constructor(cause: unknown) {
    this.error = cannotWrite(cause);
  }

  throwIfRecent(): void {
    if (performance.now() < this.#retryAt) throw this.error;
  }
}

export function cannotRead(cause: unknown): StoreUnavailable {
  if (cause instanceof StoreUnavailable) return cause;
  return new StoreUnavailable(`The store cannot be read: ${messageOf(cause)}`, { cause });
}

export function cannotWrite(cause: unknown): StoreUnavailable {
  if (cause instanceof StoreUnavailable) return cause;
  return new StoreUnavailable(`The store cannot write: ${messageOf(cause)}`, { cause });
}
