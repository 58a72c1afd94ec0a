import type { Config } from "../../../core/config/config.ts";
import { definitionsOf } from "../../../core/entities/entity.ts";
import { isEntityId } from "../../../core/entities/ids.ts";
import { laterText } from "../../../core/json.ts";
import { isRunningTotal, type Match, type Measure } from "../../../core/measure.ts";
import { hasName } from "../../../core/name-set.ts";
import { type SortKey, sortKeyAt, timeOf } from "../../../core/sort-key.ts";
import type { Mutation } from "../../../core/store.ts";
import { assert } from "../../../util/assert.ts";
import { shouldYield, yieldToOthers } from "../../../util/scheduler.ts";
import { dedupRow } from "../../storage/dedup-index.ts";
import type { EventOffset } from "../../storage/event-log.ts";
import type { Head, Part } from "../../storage/rollup-table.ts";
import { encodeHead } from "../../storage/rollup-table.ts";
import type { Clock, SequenceId } from "../../storage/sequence-ids.ts";
import type { MutationWriter } from "../../storage/tables.ts";
import type { RollupParts } from "./rollup.ts";
import { LARGE_HEAD_CHARACTERS, Rollup } from "./rollup.ts";
import type { TreeShape } from "./tree.ts";

/** Inputs are kept this long after they leave their window, for reads whose clock is a little behind. */
const FLOOR_MARGIN_MS = 3_600_000;

/** Past this a rollup stops growing, so that no sender can make the worker run out of memory. */
const MAX_HEAD_CHARACTERS = 16 * 2 ** 20;

export interface RollupTuning extends TreeShape {
  /** A shorter tail is cheaper to read than to roll up. */
  longTailEvents: number;
  /** One step takes in about this many long tails, which bounds its memory and its pause. */
  tailsPerStep: number;
}

export const DEFAULT_TUNING: RollupTuning = {
  longTailEvents: 64,
  tailsPerStep: 16,
  leafItems: 64,
  branches: 16,
};

/** The tail that the largest rollup may have. */
export const LONGEST_TAIL_EVENTS =
  DEFAULT_TUNING.longTailEvents * (MAX_HEAD_CHARACTERS / LARGE_HEAD_CHARACTERS);

export interface AdvanceParts extends RollupParts {
  store: MutationWriter;
  /** A reload replaces it, so it is read anew each time. */
  readonly config: Config;
  clock: Clock;
  tuning: RollupTuning;
}

export interface Step {
  unfinished: boolean;
  /** Deletes the nodes that the new head has replaced. */
  garbage: Mutation[];
}

const NOTHING_TO_DO: Step = { unfinished: false, garbage: [] };

/** Moves an anchor's rollup on over the next stretch of its log, if it is behind. */
export async function rollUp(
  sources: AdvanceParts,
  anchorKey: string,
  { takesShortTail = false } = {},
): Promise<Step> {
  const { store, rollups, config, clock, coordinator, tuning } = sources;
  const settledBefore = coordinator.settledBefore();
  const now = clock();
  const keptFrom = config.retention.keptFrom(now);
  const rollup = await Rollup.load(sources, anchorKey);
  const { head, nodes } = rollup;
  // Another server's configuration has this entity's type.
  if (isEntityId(anchorKey) && rollup.edition === undefined) return NOTHING_TO_DO;
  if (rollup.hasRival) return rollups.discard(anchorKey).then(() => ({ unfinished: true, garbage: [] }));
  const growing = definitionsOf(config, anchorKey).measures.map((measure) => ({
    measure,
    part: rollup.partFor(measure, now, keptFrom) ?? { through: "", floor: 0 },
    matches: [] as Match[],
  }));
  const parts = growing.map(({ part }) => part);
  // The parts of other servers' measures are kept as they are. Those servers still read them, and only they can advance them.
  const { hashes } = await coordinator.measuresOfOthers();
  const foreign = Object.entries(head.parts).filter(
    ([hash]) => hashes.includes(hash) && !growing.some(({ measure }) => measure.hash === hash),
  );
  const kept = [...parts, ...foreign.map(([, part]) => part)];
  const outdated = Object.values(head.parts).filter((part) => !kept.includes(part));
  const longTail = rollup.longTail(tuning.longTailEvents);
  const stepSize = Math.max(longTail, tuning.longTailEvents * tuning.tailsPerStep);
  if (outdated.length === 0 && (rollup.stored?.text.length ?? 0) > MAX_HEAD_CHARACTERS) return NOTHING_TO_DO;

  const offsets = new Map<SortKey, EventOffset>();
  const dedupRows: Mutation[] = [];
  let through: SequenceId = "";
  let size = 0;
  for await (const slice of rollup.tail(parts, { before: settledBefore })) {
    if (shouldYield()) await yieldToOthers();
    for (const entry of slice.entries) {
      if (entry.sequenceId > head.through) {
        offsets.set(entry.order, entry.offset);
        dedupRows.push(dedupRow(anchorKey, entry));
      }
      for (const { measure, part, matches } of growing) {
        const isDue = hasName(measure.names, entry.event.event) && entry.sequenceId > part.through;
        const match = isDue ? measure.match(entry.event, entry.order) : undefined;
        if (match) matches.push(match);
      }
    }
    through = slice.through;
    size += slice.size;
    if (size >= stepSize) break;
  }
  const isUneven = outdated.length > 0 || parts.some((part) => part.through !== head.through);
  if (size < (takesShortTail ? 1 : longTail) && !isUneven) return NOTHING_TO_DO;

  assert(
    settledBefore === undefined || through < settledBefore,
    "a watermark passes only rows that have settled",
  );
  nodes.beginEdit(now);
  for (const part of outdated) await rollup.discardPart(part);
  const timeline = await rollup.timeline().edit(offsets, tuning);
  const next: Head = {
    through: laterText(head.through, through),
    timeline,
    parts: Object.fromEntries(foreign),
    edition: rollup.edition,
  };
  for (const { measure, part, matches } of growing) {
    if (shouldYield()) await yieldToOthers();
    const grown = await grow(rollup, measure, part, matches, { now, keptFrom }, tuning);
    next.parts[measure.hash] = { ...grown, through: laterText(part.through, through) };
  }

  const stored = encodeHead(next);
  const values = [stored.text, ...nodes.created.map(({ value = "" }) => value)];
  if (values.some((value) => isLarger(value, coordinator.policy.maxValueBytes))) return NOTHING_TO_DO;
  // The head is written last, so it never refers to a row that is not there.
  await store.write([...dedupRows, ...nodes.created]);
  if (!(await rollups.replace(anchorKey, rollup.stored, stored))) {
    return { unfinished: true, garbage: nodes.undoCreated() };
  }
  return { unfinished: size >= stepSize, garbage: nodes.replaced };
}

async function grow(
  rollup: Rollup,
  measure: Measure,
  part: Part,
  matches: Match[],
  { now, keptFrom }: Record<"now" | "keptFrom", number>,
  shape: TreeShape,
): Promise<Part> {
  if (isRunningTotal(measure)) {
    const summaries = matches.map(({ summary }) => summary);
    return {
      ...part,
      total: measure.aggregate.merge("total" in part ? [part.total, ...summaries] : summaries),
    };
  }

  const claims = rollup.claims(part);
  const holders = new Map(await claims.items(matches.flatMap(({ claim }) => claim ?? [])));
  const firstKept = sortKeyAt(keptFrom);
  let firstWin = part.keptWithin?.[1] ?? Number.MAX_SAFE_INTEGER;
  const newHolders = new Map<string, SortKey>();
  const changes = new Map<SortKey, unknown>();
  for (const { order, summary, claim } of matches) {
    if (claim !== undefined) {
      if (order < firstKept) continue;
      const known = newHolders.get(claim) ?? holders.get(claim);
      const holder = known !== undefined && known >= firstKept ? known : undefined;
      if (holder !== undefined) firstWin = Math.min(firstWin, timeOf(holder), timeOf(order));
      if (holder !== undefined && holder < order) continue;
      if (holder !== undefined) changes.set(holder, undefined);
      newHolders.set(claim, order);
    }
    changes.set(order, summary);
  }

  const floor = Math.max(part.floor, (measure.window?.at(now).from ?? 0) - FLOOR_MARGIN_MS);
  return {
    ...part,
    floor,
    keptWithin: measure.claims && keptFrom > 0 ? [keptFrom, firstWin] : undefined,
    claims: await claims.edit(newHolders, shape),
    inputs: await rollup.inputs(measure, part).edit(changes, shape, sortKeyAt(floor)),
  };
}

/** A character takes at most three bytes, so most values need not be measured. */
function isLarger(value: string, maxBytes: number): boolean {
  return value.length * 3 > maxBytes && Buffer.byteLength(value) > maxBytes;
}
