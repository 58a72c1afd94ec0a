import type { Event } from "../../core/event.ts";
import { groupBy, groupsOf } from "../../core/groups.ts";
import { compareText } from "../../core/json.ts";
import { type Order, orderAt } from "../../core/order.ts";
import { isoTime } from "../../core/timestamp.ts";
import type { Page, PageRequest } from "../page.ts";
import type { Place, Queue } from "../queue.ts";
import type { Rollup } from "../rollup/rollup.ts";

/** A page ends early once its events are this large, whatever its limit. */
const MAX_PAGE_CHARACTERS = 8 * 2 ** 20;
const PARALLEL_GETS = 32;

export type ShownEvent = Omit<Event, "time" | "receivedAt" | "importedAt" | "askedBy"> & {
  time: string;
  receivedAt: string;
};

interface Candidate {
  order: Order;
  queue: Queue;
  place: Place;
}

/** One page of a profile's events, newest first, gathered one anchor at a time. */
export class TimelineReader {
  readonly #limit: number;
  readonly #firstKept: Order;
  readonly #before: Order;
  /** One more than the limit, to know whether another page follows. */
  #newest: Candidate[] = [];
  #hasEvents = false;

  constructor({ limit, cursor }: PageRequest, keptFrom: number) {
    this.#firstKept = orderAt(keptFrom);
    this.#limit = limit;
    this.#before = cursor ?? orderAt(Number.POSITIVE_INFINITY);
  }

  /** Resolves to the length of the anchor's tail. */
  async addAnchor(rollup: Rollup): Promise<number> {
    const { queue } = rollup;
    const rolled = await rollup.timeline().lastBefore(this.#before, this.#limit + 1);
    this.#offer(rolled.map(([order, place]) => ({ order, queue, place })));
    let tailSize = 0;
    for await (const { entries, size } of rollup.tail([])) {
      tailSize += size;
      this.#hasEvents ||= entries.some(({ order }) => order >= this.#firstKept);
      this.#offer(
        entries
          .filter(({ order }) => order < this.#before)
          .map(({ order, place }) => ({ order, queue, place })),
      );
    }
    this.#hasEvents ||= rollup.head.timeline.some(([, last]) => last >= this.#firstKept);
    return tailSize;
  }

  /** Undefined if there were no events. */
  async result(): Promise<Page<ShownEvent> | undefined> {
    if (!this.#hasEvents) return undefined;
    const items: ShownEvent[] = [];
    let characters = 0;
    for (const group of groupsOf(this.#newest.slice(0, this.#limit), PARALLEL_GETS)) {
      if (characters > MAX_PAGE_CHARACTERS) break;
      const events = await eventsOf(group);
      items.push(
        ...events.map(({ importedAt, askedBy, ...event }) => ({
          ...event,
          time: isoTime(event.time),
          receivedAt: isoTime(event.receivedAt),
        })),
      );
      characters += JSON.stringify(events).length;
    }
    return {
      items,
      next: this.#newest.length > items.length ? this.#newest[items.length - 1]?.order : undefined,
    };
  }

  #offer(candidates: Candidate[]): void {
    const all = this.#newest.concat(candidates.filter(({ order }) => order >= this.#firstKept));
    this.#newest = all.sort((a, b) => compareText(b.order, a.order)).slice(0, this.#limit + 1);
  }
}

async function eventsOf(candidates: Candidate[]): Promise<Event[]> {
  const reads = [...groupBy(candidates, ({ queue }) => queue)].map(
    async ([queue, share]) => [queue, await queue.entriesAt(share.map(({ place }) => place))] as const,
  );
  const entries = new Map(await Promise.all(reads));
  return candidates.flatMap(({ queue, place }) => entries.get(queue)?.get(place)?.event ?? []);
}
