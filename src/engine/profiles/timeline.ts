import type { Event } from "../../core/event.ts";
import { compareText } from "../../core/json.ts";
import { type SortKey, sortKeyAt } from "../../core/sort-key.ts";
import { isoTime } from "../../core/timestamp.ts";
import { groupBy, groupsOf } from "../../util/groups.ts";
import type { Entry, EventOffset, Log } from "../storage/event-log.ts";
import type { Page, PageRequest } from "../storage/page.ts";
import type { Rollup } from "./rollups/rollup.ts";

/** A page ends early once its events are this large, whatever its limit. */
const MAX_PAGE_CHARACTERS = 8 * 2 ** 20;
const PARALLEL_GETS = 32;
/** How many events one page searches through for those that are wanted. */
const SEARCHED_EVENTS = 1000;

export type ShownEvent = Omit<
  Event,
  "time" | "receivedAt" | "importedAt" | "isMoved" | "askedBy" | "anchor" | "entityKey"
> & {
  time: string;
  receivedAt: string;
};

export interface TimelineRequest extends PageRequest {
  isOldestFirst?: boolean;
  /** Times: from this one, up to but not including that. */
  from?: number | undefined;
  until?: number | undefined;
  /** With a filter, a page can be short, or empty, and still have a next one. */
  wanted?: ((event: Event) => boolean) | undefined;
}

interface Candidate {
  order: SortKey;
  log: Log;
  offset: EventOffset;
}

/** One page of a profile's events, by default newest first, gathered one anchor at a time. */
export class TimelineReader {
  readonly #request: TimelineRequest;
  readonly #firstKept: SortKey;
  /** Both bounds are exclusive. */
  readonly #after: SortKey;
  readonly #before: SortKey;
  readonly #maxExamined: number;
  /** The events nearest to the cursor. It holds one more than are examined, which shows whether another page follows. */
  #nearest: Candidate[] = [];
  #hasEvents = false;

  constructor(request: TimelineRequest, keptFrom: number) {
    const { limit, cursor, isOldestFirst, from = 0, until = Number.POSITIVE_INFINITY, wanted } = request;
    const [start, end] = [sortKeyAt(Math.max(from, keptFrom)), sortKeyAt(until)];
    this.#request = request;
    this.#firstKept = sortKeyAt(keptFrom);
    this.#after = cursor && isOldestFirst && cursor > start ? cursor : start;
    this.#before = cursor && !isOldestFirst && cursor < end ? cursor : end;
    this.#maxExamined = wanted ? Math.max(limit, SEARCHED_EVENTS) : limit;
  }

  /** Resolves to the length of the anchor's tail. */
  async addAnchor(rollup: Rollup): Promise<number> {
    const { log } = rollup;
    const rolled = await (this.#request.isOldestFirst
      ? rollup.timeline().firstAfter(this.#after, this.#maxExamined + 1)
      : rollup.timeline().lastBefore(this.#before, this.#maxExamined + 1));
    this.#offer(rolled.map(([order, offset]) => ({ order, log, offset })));
    let tailSize = 0;
    for await (const { entries, size } of rollup.tail([])) {
      tailSize += size;
      this.#hasEvents ||= entries.some(({ order }) => order >= this.#firstKept);
      this.#offer(entries.map(({ order, offset }) => ({ order, log, offset })));
    }
    this.#hasEvents ||= rollup.head.timeline.some(([, last]) => last >= this.#firstKept);
    return tailSize;
  }

  /** Undefined if there were no events. */
  async result(): Promise<Page<Entry> | undefined> {
    if (!this.#hasEvents) return undefined;
    const { limit, wanted = () => true } = this.#request;
    const items: Entry[] = [];
    let characters = 0;
    let examined = 0;
    const page = (): Page<Entry> => ({
      items,
      next: this.#nearest.length > examined ? this.#nearest[examined - 1]?.order : undefined,
    });
    for (const group of groupsOf(this.#nearest.slice(0, this.#maxExamined), PARALLEL_GETS)) {
      if (characters > MAX_PAGE_CHARACTERS) break;
      for (const entry of await entriesOf(group)) {
        if (entry && wanted(entry.event)) {
          if (items.length === limit) return page();
          items.push(entry);
          characters += JSON.stringify(entry.event).length;
        }
        examined++;
      }
    }
    return page();
  }

  #offer(candidates: Candidate[]): void {
    const direction = this.#request.isOldestFirst ? 1 : -1;
    this.#nearest = this.#nearest
      .concat(candidates.filter(({ order }) => order > this.#after && order < this.#before))
      .sort((a, b) => direction * compareText(a.order, b.order))
      .slice(0, this.#maxExamined + 1);
  }
}

export function shown({ importedAt, isMoved, askedBy, anchor, entityKey, ...event }: Event): ShownEvent {
  return { ...event, time: isoTime(event.time), receivedAt: isoTime(event.receivedAt) };
}

/** An event that has just been purged comes back as undefined. */
async function entriesOf(candidates: Candidate[]): Promise<(Entry | undefined)[]> {
  const reads = [...groupBy(candidates, ({ log }) => log)].map(
    async ([log, share]) => [log, await log.entriesAt(share.map(({ offset }) => offset))] as const,
  );
  const entries = new Map(await Promise.all(reads));
  return candidates.map(({ log, offset }) => entries.get(log)?.get(offset));
}
