import { setMaxListeners } from "node:events";
import { pause } from "../../util/sleep.ts";

/** A long lane still lets in one event in this time, so that a slow job cannot stop ingest. */
const MS_PER_EVENT = 0.2;
/** A job that has reported nothing for this long is stuck, or is not running, and is not waited for. */
const SILENCE_MS = 2000;

/** Live events wait in a lane for each name. All history waits in this one. */
export const HISTORY_LANE = "\0history";

interface LongLane {
  /** When the events that are waiting to enter it have all had their turn. */
  freeAt: number;
  /** It is aborted once the lane is short again. */
  ended: AbortController;
}

/**
 * Slows the events of the lanes that the membership job has fallen behind on, and no others. Events that are handled
 * while they are still in memory cost far less, and a burst leaves time for other events' webhooks.
 */
export class Pacer {
  /** How many work items this server has logged. */
  logged = 0;
  readonly #lanes = new Map<string, LongLane>();
  #heardAt = 0;

  get isPacing(): boolean {
    return this.#lanes.size > 0 && performance.now() - this.#heardAt < SILENCE_MS;
  }

  /** The membership job names all the lanes that are too long now. */
  report(longLanes: string[]): void {
    this.#heardAt = performance.now();
    for (const [name, { ended }] of this.#lanes) {
      if (longLanes.includes(name)) continue;
      this.#lanes.delete(name);
      ended.abort();
    }
    for (const name of longLanes) {
      if (this.#lanes.has(name)) continue;
      const ended = new AbortController();
      setMaxListeners(0, ended.signal);
      this.#lanes.set(name, { freeAt: 0, ended });
    }
  }

  /** Resolves when a request's events may be written. It is given the lane of each. */
  async admit(lanesOfEvents: string[]): Promise<void> {
    const now = performance.now();
    const waits = [...this.#lanes].map(([name, lane]) => {
      const events = lanesOfEvents.filter((each) => each === name).length;
      if (events === 0) return undefined;
      lane.freeAt = Math.max(lane.freeAt, now) + events * MS_PER_EVENT;
      return lane.freeAt - now < 1 ? undefined : pause(lane.freeAt - now, lane.ended.signal);
    });
    await Promise.all(waits);
  }
}
