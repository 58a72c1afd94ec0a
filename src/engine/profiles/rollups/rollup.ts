import { count } from "../../../core/aggregates/count.ts";
import type { Config } from "../../../core/config/config.ts";
import { typeOfEntity } from "../../../core/entities/entity.ts";
import { isEntityId } from "../../../core/entities/ids.ts";
import type { Measure } from "../../../core/measure.ts";
import type { SortKey } from "../../../core/sort-key.ts";
import type { EventOffset, Log, Slice } from "../../storage/event-log.ts";
import type { EventTable } from "../../storage/event-table.ts";
import type { Branch, NodeTable } from "../../storage/node-table.ts";
import type { Head, Part, StoredHead } from "../../storage/rollup-table.ts";
import { EMPTY_HEAD, type RollupTable } from "../../storage/rollup-table.ts";
import type { SequenceId } from "../../storage/sequence-ids.ts";
import type { DuplicateFilterParts } from "./duplicates.ts";
import { DuplicateFilter } from "./duplicates.ts";
import { Nodes } from "./nodes.ts";
import { type Summarizer, Tree } from "./tree.ts";

export interface RollupParts extends DuplicateFilterParts {
  readonly config: Config;
  events: EventTable;
  rollups: RollupTable;
  nodes: NodeTable;
}

/** A head of this size takes about as long to read as a tail that has just become long. */
export const LARGE_HEAD_CHARACTERS = 64 * 1024;

const COUNTING: Summarizer<string, number> = { ofValues: (values) => values.length, merge: count.merge };

/** A disposable cache of one anchor's log, as it stood when its head was read. It may be empty. */
export class Rollup {
  readonly anchorKey: string;
  readonly log: Log;
  readonly nodes: Nodes;
  /** Undefined if the anchor has no rollup in the store. */
  readonly stored: StoredHead | undefined;
  readonly head: Head;
  /** For an entity, the edition whose references count. */
  readonly edition: string | undefined;
  /** The store has a rollup of another edition, which this one ignores. */
  readonly hasRival: boolean;
  readonly #parts: RollupParts;

  private constructor(parts: RollupParts, anchorKey: string, stored: StoredHead | undefined) {
    this.#parts = parts;
    this.anchorKey = anchorKey;
    const isEntity = isEntityId(anchorKey);
    this.edition = isEntity ? typeOfEntity(parts.config, anchorKey)?.edition.id : undefined;
    this.log = isEntity ? parts.events.entityLogOf(anchorKey, this.edition) : parts.events.logOf(anchorKey);
    this.nodes = new Nodes(parts.nodes, anchorKey);
    this.hasRival = stored?.head.edition !== undefined && stored.head.edition !== this.edition;
    this.stored = this.hasRival ? undefined : stored;
    this.head = this.stored?.head ?? EMPTY_HEAD;
  }

  static async load(parts: RollupParts, anchorKey: string): Promise<Rollup> {
    return new Rollup(parts, anchorKey, await parts.rollups.read(anchorKey));
  }

  static of(parts: RollupParts, anchorKey: string, stored: StoredHead): Rollup {
    return new Rollup(parts, anchorKey, stored);
  }

  static empty(parts: RollupParts, anchorKey: string): Rollup {
    return new Rollup(parts, anchorKey, undefined);
  }

  /** Undefined if the measure is new, or if its part is out of date, as when the clock has gone back to inputs that were dropped. */
  partFor(measure: Measure, now: number, keptFrom: number): Part | undefined {
    const part = this.head.parts[measure.hash];
    if (part?.keptWithin && (keptFrom < part.keptWithin[0] || keptFrom > part.keptWithin[1]))
      return undefined;
    return part && part.floor <= Math.max(measure.window?.at(now).from ?? 0, 0) ? part : undefined;
  }

  /**
   * The events that the timeline, or any of these parts, has yet to take in, and any others that are after `after`.
   * Duplicates count only in `size`.
   */
  async *tail(
    parts: (Part | undefined)[],
    { after, before }: { after?: SequenceId | undefined; before?: SequenceId | undefined } = {},
  ): AsyncGenerator<Slice> {
    let earliest = after !== undefined && after < this.head.through ? after : this.head.through;
    for (const part of parts) if (!part || part.through < earliest) earliest = part?.through ?? "";
    const duplicates = new DuplicateFilter(this.#parts, this);
    for await (const slice of this.log.read(earliest, before)) {
      slice.entries = await duplicates.withoutDuplicates(slice.entries);
      yield slice;
    }
  }

  /** The weight at which the tail is worth rolling up. A large head costs more to rewrite, so its tail may grow longer. */
  longTail(minimum: number): number {
    return Math.max(minimum, minimum * Math.floor((this.stored?.text.length ?? 0) / LARGE_HEAD_CHARACTERS));
  }

  /** Every event's offset, by its sort key. */
  timeline(): Tree<EventOffset, number> {
    return new Tree(this.nodes, COUNTING, this.head.timeline);
  }

  /** The summary of each event that counts for the measure, by its sort key. */
  inputs({ aggregate }: Measure, part: Part): Tree<unknown, unknown> {
    return new Tree(this.nodes, { ofValues: aggregate.merge, merge: aggregate.merge }, part.inputs);
  }

  /** For each `once_per` value, the sort key of the anchor's earliest event with it. */
  claims(part: Part): Tree<SortKey, number> {
    return new Tree(this.nodes, COUNTING, part.claims);
  }

  async discardPart(part: Part): Promise<void> {
    for (const tree of this.#treesOf(part)) await tree.discard();
  }

  /** They serve only to visit the nodes. */
  trees(): Tree<string, number>[] {
    return [this.timeline(), ...Object.values(this.head.parts).flatMap((part) => this.#treesOf(part))];
  }

  #treesOf(part: Part): Tree<string, number>[] {
    return [this.claims(part), new Tree(this.nodes, COUNTING, part.inputs as Branch<number>[])];
  }
}
