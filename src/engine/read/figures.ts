import type { Definitions, Figures, Measured, Outlook, Subject } from "../../core/config/definitions.ts";
import type { Json } from "../../core/json.ts";
import { IMPORTS } from "../../core/measure.ts";
import { orderAt, timeOf } from "../../core/order.ts";
import { isoTime } from "../../core/timestamp.ts";
import { NEVER } from "../../core/window.ts";
import type { Entry } from "../queue.ts";
import type { Rollup } from "../rollup/rollup.ts";
import { Fold } from "./fold.ts";

export interface ProfileFigures extends Figures {
  eventCount: number;
  firstSeen: string;
  lastSeen: string;
}

export interface Findings {
  figures: ProfileFigures;
  outlook: Outlook;
  subject: Subject;
  imports: Json;
  /** Some events that no longer count may still be stored. */
  hasExpired: boolean;
}

/** Is shown each event that is read from a queue, without repeats. */
export type OnEntry = (anchorKey: string, entry: Entry) => void;

interface Reading {
  profileId: string;
  now: number;
  /** Events after `now` are left out. Rollups cannot tell which those are. */
  isPast: boolean;
  /** Events before this have expired, though one may still hold a trait. */
  keptFrom: number;
  onEntry: OnEntry | undefined;
}

/** Everything that a profile's events add up to, gathered one anchor at a time. */
export class FigureReader {
  readonly #definitions: Definitions;
  readonly #reading: Reading;
  readonly #folds: Fold[];
  #eventCount = 0;
  #firstSeen = Number.POSITIVE_INFINITY;
  #lastSeen = 0;
  #hasExpired = false;

  constructor(definitions: Definitions, reading: Reading) {
    this.#definitions = definitions;
    this.#reading = reading;
    this.#folds = definitions.measures.map((measure) => new Fold(measure, reading.now, reading.keptFrom));
  }

  /** Resolves to the length of the tail that a rollup could have saved reading. */
  async addAnchor(rollup: Rollup): Promise<number> {
    const { now, isPast, keptFrom, onEntry } = this.#reading;
    const parts = this.#folds.map((fold) => {
      const part = isPast ? undefined : rollup.partFor(fold.measure, now, keptFrom);
      if (part) fold.addPart(rollup, part);
      return part;
    });
    const countedThrough = isPast ? "" : rollup.head.through;
    const { timeline } = rollup.head;
    const rolledUp = isPast || timeline.length === 0 ? undefined : this.#seeRolledUp(rollup);
    // Its failure is reported below, unless the tail fails first.
    rolledUp?.catch(() => {});

    let tailSize = 0;
    for await (const { entries, size } of rollup.tail(parts)) {
      tailSize += size;
      for (const entry of entries) {
        const { event, order, stamp } = entry;
        if (isPast && event.time > now) continue;
        onEntry?.(rollup.anchorKey, entry);
        const isKept = event.time >= keptFrom;
        this.#hasExpired ||= !isKept;
        if (isKept && stamp > countedThrough) this.#see(1, event.time, event.time);
        this.#folds.forEach((fold, index) => {
          if (!isKept && !fold.isTotal) return;
          const match = stamp > (parts[index]?.through ?? "") ? fold.measure.match(event, order) : undefined;
          if (match) fold.addMatch(match);
        });
      }
    }
    await rolledUp;
    return isPast ? 0 : tailSize;
  }

  /** Undefined if there were no events. */
  async result(): Promise<Findings | undefined> {
    if (this.#eventCount === 0) return undefined;
    const results = new Map<string, Measured>();
    const resultOf = ({ hash }: { hash: string }): Measured => results.get(hash) as Measured;
    // Running totals first: `since` starts where one of them says.
    for (const fold of this.#folds) if (fold.isTotal) results.set(fold.measure.hash, fold.total());
    const others = this.#folds
      .filter(({ isTotal }) => !isTotal)
      .map(async (fold) => {
        const { hash, since } = fold.measure;
        results.set(hash, await fold.result(since && (resultOf(since).value as string)));
      });
    await Promise.all(others);

    const subject = { ...this.#reading, resultOf };
    const { figures, outlook } = this.#definitions.evaluate(subject);
    const seen = {
      eventCount: this.#eventCount,
      firstSeen: isoTime(this.#firstSeen),
      lastSeen: isoTime(this.#lastSeen),
    };
    return {
      figures: { ...figures, ...seen },
      outlook,
      subject,
      imports: resultOf(IMPORTS).value,
      hasExpired: this.#hasExpired,
    };
  }

  async #seeRolledUp(rollup: Rollup): Promise<void> {
    const { timeline } = rollup.head;
    const range = { from: orderAt(this.#reading.keptFrom), until: orderAt(NEVER) };
    const last = timeOf(timeline.at(-1)?.[1] ?? "");
    this.#hasExpired ||= (timeline[0]?.[0] ?? "") < range.from;
    const counts = await rollup.timeline().summaries(range, [], (order) => this.#see(0, timeOf(order), last));
    for (const events of counts) this.#eventCount += events;
  }

  #see(events: number, first: number, last: number): void {
    this.#eventCount += events;
    this.#firstSeen = Math.min(this.#firstSeen, first);
    this.#lastSeen = Math.max(this.#lastSeen, last);
  }
}
