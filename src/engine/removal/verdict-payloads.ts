import type { Store } from "../../core/store.ts";
import { mapAtMost } from "../../util/groups.ts";
import type { EventTable } from "../storage/event-table.ts";
import type { StoredVerdict } from "../storage/verdicts.ts";
import {
  deleteMentions,
  hasPayload,
  idempotencyKeyOf,
  readMentions,
  readVerdicts,
} from "../storage/verdicts.ts";

const PARALLEL_KEYS = 8;

interface PayloadParts {
  store: Store;
  events: EventTable;
}

interface Erasing {
  keys: string[];
  /** A verdict that was reached later than this holds data only of events that came after the erasure. */
  through: number;
  /** Whether this is the last purge, when no verdict about the erased profile can still be on its way to the store. */
  isLast: boolean;
}

/**
 * Takes the payloads out of every verdict that holds data of the erased keys, whichever profile its event is in now.
 * The actions' names stay, so a duplicate of that event fires nothing new.
 */
export async function forgetPayloads(parts: PayloadParts, { keys, through, isLast }: Erasing): Promise<void> {
  const { store } = parts;
  const erased = new Set(keys);
  const mentions = await mapAtMost(keys, PARALLEL_KEYS, (key) => readMentions(store, key));
  const anchorKeys = new Set([...keys, ...mentions.flat().map(({ anchorKey }) => anchorKey)]);
  const stillMentioning = new Set<string>();
  await mapAtMost([...anchorKeys], PARALLEL_KEYS, async (anchorKey) => {
    for await (const { verdict, replace } of verdictsAt(parts, anchorKey)) {
      const { fired, at, keys: sources } = verdict;
      if (!hasPayload(fired) || sources?.some((key) => erased.has(key)) === false) continue;
      if (at > through) {
        stillMentioning.add(anchorKey);
        continue;
      }
      await replace({ fired: fired.map(({ name }) => ({ name, payload: null })), at, keys: [] });
    }
  });
  const spent = isLast ? mentions.flat().filter(({ anchorKey }) => !stillMentioning.has(anchorKey)) : [];
  if (spent.length > 0) await deleteMentions(store, spent);
}

async function* verdictsAt(
  { store, events }: PayloadParts,
  anchorKey: string,
): AsyncGenerator<StoredVerdict> {
  for await (const { entries } of events.logOf(anchorKey).read(""))
    yield* await readVerdicts(store, [
      ...new Set(entries.map((entry) => idempotencyKeyOf(anchorKey, entry))),
    ]);
}
