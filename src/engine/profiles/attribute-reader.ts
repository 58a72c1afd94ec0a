import type { Definitions, Subject } from "../../core/config/definitions.ts";
import type { Statement } from "../../core/consent/statements.ts";
import type { Event } from "../../core/event.ts";
import { emptyResult, type Measure, type Measured } from "../../core/measure.ts";
import { hasName } from "../../core/name-set.ts";
import { sortKeyAt, timeOf } from "../../core/sort-key.ts";
import { NEVER } from "../../core/window.ts";
import type { Entry } from "../storage/event-log.ts";
import type { Part } from "../storage/rollup-table.ts";
import type { SequenceId } from "../storage/sequence-ids.ts";
import { Fold } from "./fold.ts";
import type { Rollup } from "./rollups/rollup.ts";

/** Up to this weight of events are kept as they are, and each measure is worked out only if it is asked for. */
const MAX_HELD_WEIGHT = 256;

/** A consent statement that none of the person's own events holds. It counts through their key `via`. */
export type OutsideStatement = Statement & { via: string };

export interface Findings {
  subject: Subject & { statements: OutsideStatement[] };
  /** The keys that have events. Every attribute comes from those. */
  anchorKeys: string[];
  /** Those of them that have a rollup. */
  rolledUpKeys: string[];
  eventCount: number;
  firstSeen: number;
  lastSeen: number;
  /** Some events that no longer count may still be stored. */
  hasExpired: boolean;
}

/** It is called with each event that is read from an anchor's log, except duplicates. */
export type OnEntry = (anchorKey: string, entry: Entry) => void;

export interface EntryOptions {
  onEntry?: OnEntry | undefined;
  /** `onEntry` is also given an anchor's events after this bound that its rollup has already taken in. */
  revisitAfter?: ((anchorKey: string) => SequenceId) | undefined;
  /** Only the events that it accepts count. The caller must give no rollup that holds any other. */
  accepts?: ((anchorKey: string, entry: Entry) => boolean) | undefined;
  /** Measures see what it makes of each event. The caller must give no rollup. */
  amend?: ((event: Event) => Event) | undefined;
}

type Counted = Pick<Entry, "event" | "order" | "sequenceId">;

interface ReadOptions extends EntryOptions {
  profileId: string;
  now: number;
  /** Set for a read of the past, which leaves out events after `now`. Rollups cannot do that, so they are not used. */
  isPast: boolean;
  /** Events before this have expired, though one may still hold a trait. */
  keptFrom: number;
  statements: OutsideStatement[];
  /** An entity with no events can still have traits. */
  needsNoEvent?: boolean;
}

/** Everything that a profile's events add up to, gathered one anchor at a time. */
export class AttributeReader {
  readonly #definitions: Pick<Definitions, "measures">;
  readonly #options: ReadOptions;
  readonly #results = new Map<string, Measured>();
  /** The events read so far. They are moved into `#folds` once those are made. */
  readonly #held: Counted[] = [];
  #heldWeight = 0;
  #folds: Fold[] | undefined;
  readonly #anchorKeys: string[] = [];
  readonly #rolledUpKeys: string[] = [];
  #eventCount = 0;
  #firstSeen = Number.POSITIVE_INFINITY;
  #lastSeen = 0;
  #hasExpired = false;

  constructor(definitions: Pick<Definitions, "measures">, options: ReadOptions) {
    this.#definitions = definitions;
    this.#options = options;
  }

  /** Resolves to the length of the tail that a rollup could have saved reading. */
  async addAnchor(rollup: Rollup): Promise<number> {
    const { now, isPast, keptFrom, onEntry, revisitAfter, accepts, amend } = this.#options;
    const { anchorKey } = rollup;
    const isRolledUp = !isPast && rollup.stored !== undefined;
    const parts = isRolledUp ? this.#addParts(rollup) : [undefined];
    const countedThrough = isRolledUp ? rollup.head.through : "";
    const rolledUp = isRolledUp && rollup.head.timeline.length > 0 ? this.#seeRolledUp(rollup) : undefined;
    // This avoids an unhandled rejection. The failure is still thrown below, unless the tail fails first.
    rolledUp?.catch(() => {});

    let tailSize = 0;
    for await (const { entries, size } of rollup.tail(parts, { after: revisitAfter?.(anchorKey) })) {
      tailSize += size;
      this.#heldWeight += size;
      const folds = this.#heldWeight > MAX_HELD_WEIGHT ? this.#allFolds() : this.#folds;
      for (const entry of entries) {
        const { event, sequenceId } = entry;
        if ((isPast && event.time > now) || accepts?.(anchorKey, entry) === false) continue;
        onEntry?.(anchorKey, entry);
        if (event.time < keptFrom) this.#hasExpired = true;
        else if (sequenceId > countedThrough) this.#see(1, event.time, event.time);
        const counted = amend ? { event: amend(event), order: entry.order, sequenceId } : entry;
        if (folds) feed(folds, counted, parts);
        else this.#held.push(counted);
      }
    }
    if (rolledUp || tailSize > 0) this.#anchorKeys.push(anchorKey);
    if (rolledUp) this.#rolledUpKeys.push(anchorKey);
    if (rolledUp) await rolledUp;
    return isPast ? 0 : tailSize;
  }

  /** Undefined if there were no events. */
  async result(): Promise<Findings | undefined> {
    if (this.#eventCount === 0 && !this.#options.needsNoEvent) return undefined;
    const { profileId, now, statements } = this.#options;
    if (this.#folds) await this.#finish(this.#folds);
    return {
      subject: { profileId, now, resultOf: this.#resultOf, statements },
      anchorKeys: this.#anchorKeys,
      rolledUpKeys: this.#rolledUpKeys,
      eventCount: this.#eventCount,
      firstSeen: this.#firstSeen,
      lastSeen: this.#lastSeen,
      hasExpired: this.#hasExpired,
    };
  }

  #addParts(rollup: Rollup): (Part | undefined)[] {
    const { now, keptFrom } = this.#options;
    return this.#allFolds().map((fold) => {
      const part = rollup.partFor(fold.measure, now, keptFrom);
      if (part) fold.addPart(rollup, part);
      return part;
    });
  }

  #allFolds(): Fold[] {
    const { now, keptFrom } = this.#options;
    this.#folds ??= this.#definitions.measures.map((measure) => new Fold(measure, now, keptFrom));
    for (const entry of this.#held.splice(0)) feed(this.#folds, entry, []);
    return this.#folds;
  }

  async #finish(folds: Fold[]): Promise<void> {
    // Running totals come first, because a measure with `since` takes its start from one of them.
    for (const fold of folds) if (fold.isTotal) this.#results.set(fold.measure.hash, fold.total());
    const others = folds
      .filter(({ isTotal }) => !isTotal)
      .map(async (fold) => this.#results.set(fold.measure.hash, await fold.result(this.#startOf(fold))));
    await Promise.all(others);
  }

  readonly #resultOf = (measure: Measure): Measured => {
    const result = this.#results.get(measure.hash) ?? this.#resultOfHeld(measure);
    this.#results.set(measure.hash, result);
    return result;
  };

  #resultOfHeld(measure: Measure): Measured {
    const { now, keptFrom } = this.#options;
    let fold: Fold | undefined;
    for (const { event, order } of this.#held) {
      const match = measure.match(event, order);
      if (!match) continue;
      fold ??= new Fold(measure, now, keptFrom);
      fold.addMatch(match);
    }
    return fold ? fold.resultOfMatches(this.#startOf(fold)) : emptyResult(measure);
  }

  #startOf({ measure: { since } }: Fold): string | undefined {
    return since && (this.#resultOf(since).value as string);
  }

  async #seeRolledUp(rollup: Rollup): Promise<void> {
    const { timeline } = rollup.head;
    const range = { from: sortKeyAt(this.#options.keptFrom), until: sortKeyAt(NEVER) };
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

/** `parts` are in the same order as the folds. A fold skips an entry that its part has already counted. */
function feed(folds: Fold[], { event, order, sequenceId }: Counted, parts: (Part | undefined)[]): void {
  for (let index = 0; index < folds.length; index++) {
    const fold = folds[index] as Fold;
    if (!hasName(fold.measure.names, event.event) || sequenceId <= (parts[index]?.through ?? "")) continue;
    const match = fold.measure.match(event, order);
    if (match) fold.addMatch(match);
  }
}
