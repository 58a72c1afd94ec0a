import { setMaxListeners } from "node:events";
import { groupBy } from "../../util/groups.ts";
import { pause } from "../../util/sleep.ts";

/** A long lane still lets in one event in this time, so that a slow job cannot stop ingest. */
const MS_PER_EVENT = 0.2;
/** A job that has reported nothing for this long is stuck, or is not running, and is not waited for. */
const SILENCE_MS = 2000;

/** Live events wait in a lane for each name. All history waits in this one. */
export const HISTORY_LANE = "\0history";

/** It is "all" if the job is behind on work that belongs to no one kind of event. */
export type LongLanes = string[] | "all";

interface Line {
  /** When the events that are waiting to enter the lane have all had their turn. */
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
  #long: LongLanes = [];
  readonly #lines = new Map<string, Line>();
  #heardAt = 0;

  get isPacing(): boolean {
    return this.#long.length > 0 && performance.now() - this.#heardAt < SILENCE_MS;
  }

  /** The membership job says which lanes are too long now. */
  report(long: LongLanes): void {
    this.#long = long;
    this.#heardAt = performance.now();
    for (const [lane, { ended }] of this.#lines) {
      if (this.#isLong(lane)) continue;
      this.#lines.delete(lane);
      ended.abort();
    }
  }

  /** Resolves when a request's events may be written. It is given the lane of each. */
  async admit(lanesOfEvents: string[]): Promise<void> {
    const now = performance.now();
    const waits = [...groupBy(lanesOfEvents, (lane) => lane)].map(([lane, { length }]) => {
      if (!this.#isLong(lane)) return undefined;
      const line = this.#lineFor(lane);
      line.freeAt = Math.max(line.freeAt, now) + length * MS_PER_EVENT;
      return line.freeAt - now < 1 ? undefined : pause(line.freeAt - now, line.ended.signal);
    });
    await Promise.all(waits);
  }

  #isLong(lane: string): boolean {
    return this.#long === "all" || this.#long.includes(lane);
  }

  #lineFor(lane: string): Line {
    const line = this.#lines.get(lane) ?? { freeAt: 0, ended: new AbortController() };
    setMaxListeners(0, line.ended.signal);
    this.#lines.set(lane, line);
    return line;
  }
}
