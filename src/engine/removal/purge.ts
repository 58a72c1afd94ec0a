import { mapAtMost } from "../../core/groups.ts";
import type { Identifier } from "../../core/identity/identifier.ts";
import { type Mutation, type Range, type RowKey, scanOne, scanPages } from "../../core/store.ts";
import { occasionOf, verdictRow } from "../actions/verdicts.ts";
import { identify } from "../admit.ts";
import type { Context } from "../context.ts";
import { linkRow, NAME_KEY, nameRow, nameRowKey, readLinkKey } from "../links.ts";
import { type Entry, Queue } from "../queue.ts";
import { decodeRow, queuePages, queueRow, rowWithout } from "../queue-rows.ts";
import { seenRow } from "../rollup/repeats.ts";
import type { Stamp } from "../stamps.ts";

// What erasure and retention both do. Each step can be taken again.

const PAGE_ROWS = 1000;
const PARALLEL_CHANGES = 16;

/** `copy`: another copy of the event stays, and with it what is known of the event. */
export type Fate = "kept" | "copy" | "gone";

/** Takes events out of a queue. The rest keep their places. */
export async function purgeEvents(
  context: Context,
  anchorKey: string,
  fateOf: (entry: Entry) => Fate,
  before?: Stamp,
): Promise<void> {
  const { store } = context;
  const queue = new Queue(store, anchorKey);
  for await (const rows of queuePages(store, anchorKey, "", before)) {
    const gone: Entry[] = [];
    const changes = rows.flatMap((row): Mutation[] => {
      const doomed = queue.entriesIn(row).filter((entry) => {
        const fate = fateOf(entry);
        if (fate === "gone") gone.push(entry);
        return fate !== "kept";
      });
      if (doomed.length === 0) return [];
      return [
        {
          ...queueRow(anchorKey, row.key),
          value: rowWithout(
            row.value,
            doomed.map(({ index }) => index),
          ),
          isRewrite: true,
        },
      ];
    });
    // These go first, since only the events name them.
    await forgetVerdicts(
      context,
      gone.map((entry) => occasionOf(anchorKey, entry)),
    );
    if (gone.length > 0) await store.write(gone.map((entry) => removal(seenRow(anchorKey, entry))));
    if (changes.length > 0) await store.write(changes);
  }
}

async function forgetVerdicts({ store }: Context, occasions: string[]): Promise<void> {
  const rows = occasions.flatMap((occasion) =>
    (["asked", "fired", "handled"] as const).map((key) => verdictRow(occasion, key)),
  );
  const values = await store.get(rows);
  const found = rows.flatMap((row, index) =>
    values[index] === undefined ? [] : [{ row, value: values[index] }],
  );
  await mapAtMost(found, PARALLEL_CHANGES, async ({ row, value }) =>
    row.key === "asked" ? store.compareAndSet(row, value, undefined) : store.write([removal(row)]),
  );
}

export async function forgetFirings({ store }: Context, key: string, before: number): Promise<void> {
  const range: Range = { table: "firings", partition: key };
  for (const row of await scanOne(store, { ...range, limit: PAGE_ROWS })) {
    const later = (JSON.parse(row.value) as [string, number][]).filter(([, time]) => time >= before);
    await store.compareAndSet(
      { ...range, key: row.key },
      row.value,
      later.length > 0 ? JSON.stringify(later) : undefined,
    );
  }
}

/** Takes some of an identifier's links and corrections away, at both ends. */
export async function purgeLinks(
  { store, keyOf }: Context,
  identifier: Identifier,
  isDoomed: (other: Identifier, madeIn: Stamp, sign: string) => boolean,
  /** Is told of the other ends first, as nothing names them afterwards. */
  warn: (keys: string[]) => Promise<void>,
): Promise<void> {
  const range: Range = { table: "links", partition: keyOf(identifier), after: NAME_KEY };
  for await (const rows of scanPages(store, range, PAGE_ROWS)) {
    const doomed = rows
      .map(({ key, value }) => ({ key, madeIn: value, ...readLinkKey(key) }))
      .filter(({ other, madeIn, sign }) => isDoomed(other, madeIn, sign));
    if (doomed.length === 0) continue;
    await store.write(
      doomed.map(({ other, sign }) =>
        removal({ table: "links", partition: keyOf(other), key: sign + identifier }),
      ),
    );
    await warn(doomed.map(({ other }) => keyOf(other)));
    await store.write(doomed.map(({ key }) => removal({ table: "links", partition: range.partition, key })));
  }
}

/** Forgets an identifier that has no link and no event left. */
export async function purgeName(context: Context, key: string): Promise<void> {
  const { store } = context;
  const rest = await store.scan([
    { table: "links", partition: key, after: NAME_KEY, limit: 1 },
    { table: "events", partition: key, limit: 1 },
  ]);
  if (rest.flat().length === 0) await store.write([removal(nameRowKey(key))]);
}

/** Writes the name and links of a queue's events again, in case a purge has crossed with their arrival. */
export async function relink({ store, config, keyOf }: Context, anchorKey: string): Promise<void> {
  for await (const rows of queuePages(store, anchorKey, "")) {
    const links = new Map<string, Mutation>();
    for (const { key: stamp, value } of rows) {
      for (const { event } of decodeRow(value)) {
        const [anchor, ...others] = identify(event, config.identity);
        if (anchor === undefined || keyOf(anchor) !== anchorKey) continue;
        const made = others.flatMap((other) => [
          nameRow(keyOf(other), other),
          linkRow(anchorKey, other, stamp),
          linkRow(keyOf(other), anchor, stamp),
        ]);
        for (const row of [nameRow(anchorKey, anchor), ...made]) links.set(row.partition + row.key, row);
      }
    }
    if (links.size > 0) await store.write([...links.values()]);
  }
}

function removal(row: RowKey): Mutation {
  return { ...row, value: undefined };
}
