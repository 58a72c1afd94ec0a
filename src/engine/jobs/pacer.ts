import { Wakeup } from "../../util/wakeup.ts";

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
  /** A commit waits once `logged` has passed this. */
  #limit = 0;
  #heardAt = Number.NEGATIVE_INFINITY;
  readonly #caughtUp = new Wakeup();

  /** The membership job says how many items may have been logged in all, given how far it has got. */
  allow(items: number): void {
    this.#limit = items;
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
    return this.logged > this.#limit && performance.now() - this.#heardAt < SILENCE_MS;
  }
}
