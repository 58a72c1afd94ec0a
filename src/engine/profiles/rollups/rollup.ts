import { count } from "../../../core/aggregates/count.ts";
import type { Measure } from "../../../core/measure.ts";
import type { SortKey } from "../../../core/sort-key.ts";
import { getOne, type RowKey, type Store } from "../../../core/store.ts";
import { EventLog, type EventOffset, type Slice } from "../../storage/event-log.ts";
import type { SequenceId } from "../../storage/sequence-ids.ts";
import { DuplicateFilter } from "./duplicates.ts";
import { Nodes } from "./nodes.ts";
import { type Branch, type Summarizer, Tree } from "./tree.ts";

/** The one row of a rollup that changes. */
export interface Head {
  /** The watermark of `timeline`, and of the anchor's `seen` rows. */
  through: SequenceId;
  timeline: Branch<number>[];
  /** By the measure's hash. */
  parts: Record<string, Part>;
}

/** One measure, over a queue up to `through`. */
export interface Part {
  through: SequenceId;
  /** Inputs before this time have left the window, and were dropped. */
  floor: number;
  /** With no window and no `once_per`, the summary of all inputs is enough. */
  total?: unknown;
  /** With `once_per`, it holds while retention starts in this span: until an event that has beaten another expires. */
  keptWithin?: [number, number] | undefined;
  inputs?: Branch<unknown>[];
  claims?: Branch<number>[];
}

export const EMPTY_HEAD: Head = { through: "", timeline: [], parts: {} };

/** A head of this size takes about as long to read as a tail that has just become long. */
const LARGE_HEAD_CHARACTERS = 64 * 1024;

const COUNTING: Summarizer<string, number> = { ofValues: (values) => values.length, merge: count.merge };

/** A disposable cache of one anchor's queue, as it stood when its head was read. It may be empty. */
export class Rollup {
  readonly anchorKey: string;
  readonly log: EventLog;
  readonly nodes: Nodes;
  readonly row: RowKey;
  readonly stored: string | undefined;
  readonly head: Head;
  readonly #store: Store;

  private constructor(store: Store, anchorKey: string, stored: string | undefined) {
    this.#store = store;
    this.anchorKey = anchorKey;
    this.log = new EventLog(store, anchorKey);
    this.nodes = new Nodes(store, anchorKey);
    this.row = headRow(anchorKey);
    this.stored = stored;
    this.head = stored === undefined ? EMPTY_HEAD : JSON.parse(stored);
  }

  static async load(store: Store, anchorKey: string): Promise<Rollup> {
    return new Rollup(store, anchorKey, await getOne(store, headRow(anchorKey)));
  }

  static empty(store: Store, anchorKey: string): Rollup {
    return new Rollup(store, anchorKey, undefined);
  }

  /** Undefined if the measure is new, or the clock has gone back to inputs that were dropped. */
  partFor(measure: Measure, now: number, keptFrom: number): Part | undefined {
    const part = this.head.parts[measure.hash];
    if (part?.keptWithin && (keptFrom < part.keptWithin[0] || keptFrom > part.keptWithin[1]))
      return undefined;
    return part && part.floor <= Math.max(measure.window?.at(now).from ?? 0, 0) ? part : undefined;
  }

  /** The events that the timeline, or any of these parts, has yet to take in. DuplicateFilter count only in `size`. */
  async *tail(parts: (Part | undefined)[], before?: SequenceId): AsyncGenerator<Slice> {
    let earliest = this.head.through;
    for (const part of parts) if (!part || part.through < earliest) earliest = part?.through ?? "";
    const repeats = new DuplicateFilter(this.#store, this);
    for await (const slice of this.log.read(earliest, before)) {
      slice.entries = await repeats.withoutDuplicates(slice.entries);
      yield slice;
    }
  }

  /** A head that keeps many values is dear to rewrite, so its tail may grow until it costs as much. */
  longTail(minimum: number): number {
    return Math.max(minimum, minimum * Math.floor((this.stored?.length ?? 0) / LARGE_HEAD_CHARACTERS));
  }

  /** Every event's place, by its order. */
  timeline(): Tree<EventOffset, number> {
    return new Tree(this.nodes, COUNTING, this.head.timeline);
  }

  /** Each counting event's summary, by its order. */
  inputs({ aggregate }: Measure, part: Part): Tree<unknown, unknown> {
    return new Tree(this.nodes, { ofValues: aggregate.merge, merge: aggregate.merge }, part.inputs);
  }

  /** For each `once_per` value, the order of the anchor's earliest event with it. */
  claims(part: Part): Tree<SortKey, number> {
    return new Tree(this.nodes, COUNTING, part.claims);
  }

  async discardPart(part: Part): Promise<void> {
    await this.claims(part).discard();
    await new Tree(this.nodes, COUNTING, part.inputs as Branch<number>[]).discard();
  }
}

export function headRow(anchorKey: string): RowKey {
  return { table: "rollups", partition: anchorKey, key: "head" };
}
