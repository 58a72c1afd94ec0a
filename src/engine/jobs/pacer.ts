import { Wakeup } from "../../util/wakeup.ts";

/** The background may be this many work items behind before a commit waits for it. */
const MAX_LAG_ITEMS = 2000;
/** A commit waits no longer than this for each of its events, so that a slow job cannot stop ingest. */
const WAIT_MS_PER_EVENT = 0.15;
/** A job that has reported nothing for this long is stuck, or is not running, and is not waited for. */
const SILENCE_MS = 2000;

/**
 * Makes a single server that is flat out share its thread with the membership job. Events that are handled while they
 * are still in memory cost far less, and their webhooks do not wait for a backlog.
 */
export class Pacer {
  /** How many work items this server has logged. */
  logged = 0;
  #done = 0;
  #heardAt = Number.NEGATIVE_INFINITY;
  readonly #caughtUp = new Wakeup();

  /** Says how many of those items the membership job has finished. */
  noteDone(items: number): void {
    this.#done = items;
    this.#heardAt = performance.now();
    if (!this.#isBehind) this.#caughtUp.ring();
  }

  /** Commits must call this one at a time. */
  async waitBefore(events: number): Promise<void> {
    const endsAt = performance.now() + events * WAIT_MS_PER_EVENT;
    while (this.#isBehind && endsAt - performance.now() >= 1)
      await this.#caughtUp.sleep(endsAt - performance.now());
  }

  get #isBehind(): boolean {
    return this.logged - this.#done > MAX_LAG_ITEMS && performance.now() - this.#heardAt < SILENCE_MS;
  }
}
