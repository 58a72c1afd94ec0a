import { definitionsOf } from "../../../core/entities/entity.ts";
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

/**
 * Takes deleted events out of a rollup, and makes any advance that has read them fail. `isLast` also deletes every node
 * that the rollup no longer uses, since an old one may still hold their values.
 */
export async function shrinkRollup(
  parts: AdvanceParts,
  loss: Loss,
  { isLast }: { isLast: boolean },
): Promise<void> {
  const { store, nodes, rollups } = parts;
  const key = loss.id;
  try {
    // An advance that made one of these has either been committed by the time of the new head, or never will be.
    const unused = new Set(isLast ? await nodes.names(key) : []);
    const shrunk = await shrink(parts, loss);
    for (const tree of isLast ? (shrunk?.trees() ?? []) : []) await tree.visit((name) => unused.delete(name));
    for (const names of shrunk ? groupsOf([...unused], NODES_PER_WRITE) : [])
      await store.write(names.map((name) => nodeRemoval(key, name)));
    if (shrunk) return;
  } catch (error) {
    if (!(error instanceof StaleRollup)) throw error;
  }
  await rollups.discard(key, { leavesBlank: !isLast });
}

/** Resolves to the new rollup, or to undefined if the old one has to be discarded instead. */
async function shrink(parts: AdvanceParts, { id: key, orders, spoiled }: Loss): Promise<Rollup | undefined> {
  const { store, rollups, config, clock, tuning } = parts;
  const removals = new Map(orders.map((order) => [order, undefined]));
  for (let attempt = 1; attempt <= ATTEMPTS; attempt++) {
    const rollup = await Rollup.load(parts, key);
    const { head, nodes } = rollup;
    if (head.through === "") return undefined;
    nodes.beginEdit(clock());
    const next: Head = {
      ...head,
      timeline: await rollup.timeline().edit(removals, tuning),
      parts: {},
      nonce: Math.random(),
    };
    for (const measure of definitionsOf(config, key).measures) {
      const part = head.parts[measure.hash];
      if (!part || spoiled.includes(measure.hash)) continue;
      next.parts[measure.hash] = part.inputs
        ? { ...part, inputs: await rollup.inputs(measure, part).edit(removals, tuning) }
        : part;
    }
    const stored = encodeHead(next);
    await store.write(nodes.created);
    const isReplaced = await rollups.replace(key, rollup.stored, stored);
    await store.write(isReplaced ? nodes.replaced : nodes.undoCreated());
    if (isReplaced) return Rollup.of(parts, key, stored);
  }
  return undefined;
}
