import { Accumulator } from "../../core/aggregates/accumulator.ts";
import { count } from "../../core/aggregates/count.ts";
import { laterText } from "../../core/json.ts";
import { TRAITS } from "../../core/measure.ts";
import { DAY_MS } from "../../core/retention.ts";
import { type SortKey, sortKeyAt } from "../../core/sort-key.ts";
import { NEVER } from "../../core/window.ts";
import { mentionsOf } from "../actions/verdicts.ts";
import type { Context } from "../context.ts";
import type { NamedPerson } from "../identity/identity-resolver.ts";
import { relink } from "../identity/relink.ts";
import { Rollup } from "../profiles/rollups/rollup.ts";
import { type SequenceId, sequenceIdAt } from "../storage/sequence-ids.ts";
import { type Fate, forgetFirings, purgeEvents, purgeLinks, purgeName } from "./purge.ts";

/** For the clock of the server that stamped an import. */
const MARGIN_MS = 600_000;

/** Takes a profile's expired events out of the store, but for those that still hold a trait. */
export async function dropExpired(
  context: Context,
  { keys }: NamedPerson,
  keptFrom: number,
  importedAt: number,
): Promise<void> {
  // Any other event arrived within a day of its time.
  const before = sequenceIdAt(
    Math.max(keptFrom + DAY_MS, importedAt, context.clockHistory.wasAheadUntil) + MARGIN_MS,
  );
  for (const key of keys) {
    const traits = new Accumulator(TRAITS.aggregate);
    const expired = new Map<string, SortKey>();
    for await (const { entries } of Rollup.empty(context, key).tail([], before)) {
      for (const { event, order, fingerprint } of entries) {
        if (event.time < keptFrom) expired.set(fingerprint, order);
        traits.add(TRAITS.match(event, order)?.summary ?? []);
      }
    }
    const holders = new Set((traits.summary() as [string, unknown, SortKey][]).map(([, , order]) => order));
    const spared = new Set(
      [...expired].filter(([, order]) => holders.has(order)).map(([fingerprint]) => fingerprint),
    );
    if (expired.size === spared.size) continue;

    await purgeEvents(
      context,
      key,
      ({ event, fingerprint }): Fate => {
        if (spared.has(fingerprint)) return "kept";
        return expired.has(fingerprint) ? "gone" : event.time < keptFrom ? "copy" : "kept";
      },
      before,
    );
    // A rollup's timeline keeps expired events, so it is made anew once they are half of it.
    const timeline = (await Rollup.load(context, key)).timeline();
    const countBefore = async (until: number): Promise<number> =>
      count.merge(await timeline.summaries({ from: "", until: sortKeyAt(until) }, [], () => {}));
    const isHalfExpired = await Promise.all([keptFrom, NEVER].map(countBefore)).then(
      ([gone = 0, all = 0]) => gone > 0 && 2 * gone >= all,
      // The rollup has just moved on. Tomorrow will do.
      () => false,
    );
    if (isHalfExpired) await context.rollups.discard(key);
  }
}

/**
 * Removes a profile that has no event left, with the links that its events made. `warn` is told whose those were.
 * Resolves to false if there was nothing to remove, as for a shared identifier that never had an event.
 */
export async function removeExpired(
  context: Context,
  person: NamedPerson,
  keptFrom: number,
  warn: (keys: string[]) => Promise<void>,
): Promise<boolean> {
  const { store, clock } = context;
  let latest: SequenceId = "";
  for (const key of person.keys) {
    await purgeEvents(context, key, ({ event, sequenceId }) => {
      if (event.time >= keptFrom) return "kept";
      latest = laterText(latest, sequenceId);
      return "gone";
    });
  }
  if (latest === "") return false;

  const neighbours = new Set<string>();
  const note = (keys: string[]): Promise<void> => {
    for (const key of keys) neighbours.add(key);
    return warn(keys);
  };
  // Any later link comes with an event that is on its way.
  const through = laterText(latest, sequenceIdAt(clock() - MARGIN_MS));
  for (const name of person.own) {
    await purgeLinks(context, name, ({ kind, madeIn }) => madeIn <= through && kind !== "incoming", note);
  }
  for (const key of person.keys) {
    await context.rollups.discard(key);
    await forgetFirings(context, key, clock());
    await store.deleteRange(mentionsOf(key));
  }
  for (const key of new Set([...person.keys, ...neighbours])) await purgeName(context, key);
  for (const key of person.keys) await relink(context, key);
  return true;
}
