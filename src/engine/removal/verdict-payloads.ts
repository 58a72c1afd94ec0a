import { type RowKey, scanAll } from "../../core/store.ts";
import { mapAtMost } from "../../util/groups.ts";
import {
  decodeVerdict,
  hasPayload,
  mentionsOf,
  occasionOf,
  type Verdict,
  verdictRow,
} from "../actions/verdicts.ts";
import type { Context } from "../context.ts";
import { EventLog } from "../storage/event-log.ts";

const PARALLEL_KEYS = 8;

interface Erasing {
  keys: string[];
  /** A verdict that was reached later than this tells only of events that came after the erasure. */
  through: number;
  /** No verdict about the erased profile can still be on its way to the store. */
  isLast: boolean;
}

/**
 * Takes the payloads out of every verdict that tells of erased keys, whoever has its event now. The actions' names
 * stay, so a repeat of that event fires nothing new.
 */
export async function forgetPayloads(context: Context, { keys, through, isLast }: Erasing): Promise<void> {
  const { store } = context;
  const erased = new Set(keys);
  const mentions = await mapAtMost(keys, PARALLEL_KEYS, async (key) =>
    (await scanAll(store, mentionsOf(key))).map((row): RowKey => ({ ...mentionsOf(key), key: row.key })),
  );
  const anchorKeys = new Set([...keys, ...mentions.flat().map(({ key }) => key)]);
  const stillMentioning = new Set<string>();
  await mapAtMost([...anchorKeys], PARALLEL_KEYS, async (anchorKey) => {
    for await (const [row, value] of verdictsAt(context, anchorKey)) {
      const { fired, at, keys: told } = decodeVerdict(value);
      if (!hasPayload(fired) || told?.some((key) => erased.has(key)) === false) continue;
      if (at > through) {
        stillMentioning.add(anchorKey);
        continue;
      }
      const blank: Verdict = { fired: fired.map(({ name }) => ({ name, payload: null })), at, keys: [] };
      if (row.key === "asked") await store.compareAndSet(row, value, JSON.stringify(blank));
      else await store.write([{ ...row, value: JSON.stringify(blank) }]);
    }
  });
  const spent = isLast ? mentions.flat().filter(({ key }) => !stillMentioning.has(key)) : [];
  if (spent.length > 0) await store.write(spent.map((row) => ({ ...row, value: undefined })));
}

async function* verdictsAt({ store }: Context, anchorKey: string): AsyncGenerator<[RowKey, string]> {
  for await (const { entries } of new EventLog(store, anchorKey).read("")) {
    const occasions = new Set(entries.map((entry) => occasionOf(anchorKey, entry)));
    const rows = [...occasions].flatMap((occasion) => [
      verdictRow(occasion, "asked"),
      verdictRow(occasion, "fired"),
    ]);
    for (const [index, value] of (await store.get(rows)).entries())
      if (value !== undefined) yield [rows[index] as RowKey, value];
  }
}
