import { definitionsOf } from "../../../core/entities/entity.ts";
import { type SortKey, timeOf } from "../../../core/sort-key.ts";
import { groupsOf } from "../../../util/groups.ts";
import type { Loss } from "../../storage/entity-table.ts";
import { nodeRemoval } from "../../storage/node-table.ts";
import { encodeHead, type Head } from "../../storage/rollup-table.ts";
import type { AdvanceParts } from "./advance-rollup.ts";
import { StaleRollup } from "./nodes.ts";
import { Rollup } from "./rollup.ts";

// An erasure takes a few events out of an entity that may have millions. Discarding its rollup would have every read
// scan them all until it had been made again.

const ATTEMPTS = 8;
const NODES_PER_WRITE = 1000;

interface ShrinkOptions {
  isLast?: boolean;
  /** The inputs before this go too. */
  floor?: SortKey;
}

/**
 * Takes deleted events out of a rollup, and makes any advance that has read them fail. `isLast` also deletes every node
 * that the rollup no longer uses, since an old one may still hold their values.
 */
export async function shrinkRollup(
  parts: AdvanceParts,
  loss: Loss,
  { isLast = false, floor = "" }: ShrinkOptions,
): Promise<void> {
  for (let attempt = 1; attempt <= ATTEMPTS; attempt++) {
    try {
      // An advance that made one of these has either been committed by the time of the new head, or never will be.
      const names = isLast ? await parts.nodes.names(loss.id) : [];
      const rollup = await Rollup.load(parts, loss.id);
      if (rollup.head.through === "") break;
      const shrunk = await shrink(parts, rollup, loss, floor);
      if (shrunk) return isLast ? await deleteUnused(parts, shrunk, new Set(names)) : undefined;
    } catch (error) {
      // Another purge of the same entity has probably replaced the head.
      if (!(error instanceof StaleRollup)) throw error;
    }
  }
  await parts.rollups.discard(loss.id, { leavesBlank: !isLast });
}

/** Resolves to the new rollup, or to undefined if the head has changed meanwhile. */
async function shrink(
  parts: AdvanceParts,
  rollup: Rollup,
  { id, orders, spoiled }: Loss,
  floor: SortKey,
): Promise<Rollup | undefined> {
  const { store, rollups, config, clock, tuning } = parts;
  const { head, nodes } = rollup;
  const removals = new Map(orders.map((order) => [order, undefined]));
  nodes.beginEdit(clock());
  const next: Head = {
    ...head,
    timeline: await rollup.timeline().edit(removals, tuning),
    parts: {},
    nonce: Math.random(),
  };
  // An edit leaves alone a leaf that the floor cuts, unless it has a change there.
  if (floor) removals.set(floor, undefined);
  for (const measure of definitionsOf(config, id).measures) {
    const part = head.parts[measure.hash];
    if (!part || spoiled.includes(measure.hash)) continue;
    const inputs = part.inputs && (await rollup.inputs(measure, part).edit(removals, tuning, floor));
    next.parts[measure.hash] = inputs
      ? { ...part, inputs, floor: Math.max(part.floor, floor ? timeOf(floor) : 0) }
      : part;
  }
  const stored = encodeHead(next);
  await store.write(nodes.created);
  const isReplaced = await rollups.replace(id, rollup.stored, stored);
  await store.write(isReplaced ? nodes.replaced : nodes.undoCreated());
  return isReplaced ? Rollup.of(parts, id, stored) : undefined;
}

async function deleteUnused({ store }: AdvanceParts, rollup: Rollup, names: Set<string>): Promise<void> {
  for (const tree of rollup.trees()) await tree.visit((name) => names.delete(name));
  for (const group of groupsOf([...names], NODES_PER_WRITE))
    await store.write(group.map((name) => nodeRemoval(rollup.anchorKey, name)));
}
