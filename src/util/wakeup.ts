import { pause } from "./sleep.ts";

/** Lets one loop sleep until there is something for it to do. A ring that comes while the loop is awake is kept. */
export class Wakeup {
  #hasRung = false;
  #wake: (() => void) | undefined;

  readonly ring = (): void => {
    this.#hasRung = true;
    this.#wake?.();
  };

  /** Resolves at the next ring, after `ms`, or on `signal`, whichever comes first. */
  async sleep(ms: number, signal?: AbortSignal): Promise<void> {
    if (!this.#hasRung)
      await pause(ms, signal, (end) => {
        this.#wake = end;
      });
    this.#wake = undefined;
    this.#hasRung = false;
  }
}
