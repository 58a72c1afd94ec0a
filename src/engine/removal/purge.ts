import { type Identifier, typeNameOf } from "../../core/identity/identifier.ts";
import { type Mutation, type Range, type RowKey, scanOne, scanPages } from "../../core/store.ts";
import { mapAtMost } from "../../util/groups.ts";
import { occasionOf, verdictRow } from "../actions/verdicts.ts";
import type { Context } from "../context.ts";
import { seenRow } from "../storage/dedup-index.ts";
import { type Entry, EventLog } from "../storage/event-log.ts";
import { eventPages, eventRow, rowWithout } from "../storage/event-rows.ts";
import {
  correctionRow,
  incomingRowKey,
  type LinkRow,
  linksAt,
  linksOfType,
  nameRowKey,
  readLinkRow,
} from "../storage/links.ts";
import type { SequenceId } from "../storage/sequence-ids.ts";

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
  before?: SequenceId,
): Promise<void> {
  const { store } = context;
  const queue = new EventLog(store, anchorKey);
  for await (const rows of eventPages(store, anchorKey, "", before)) {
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
          ...eventRow(anchorKey, row.key),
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

export async function forgetVerdicts({ store }: Context, occasions: string[]): Promise<void> {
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
  context: Context,
  identifier: Identifier,
  isDoomed: (link: LinkRow) => boolean,
  /** Is told of the other ends first, as nothing names them afterwards. */
  warn: (keys: string[]) => Promise<void>,
): Promise<void> {
  const { store, keyOf } = context;
  const range = linksAt(keyOf(identifier));
  for await (const rows of scanPages(store, range, PAGE_ROWS)) {
    const doomed = rows.map(readLinkRow).filter(isDoomed);
    if (doomed.length === 0) continue;
    const otherEnds = await mapAtMost(doomed, PARALLEL_CHANGES, (link) =>
      rowsAtOtherEnd(context, identifier, link),
    );
    await store.write(otherEnds.flat().map(removal));
    await warn([...new Set(doomed.map(({ other }) => keyOf(other)))]);
    await store.write(doomed.map(({ key }) => removal({ table: "links", partition: range.partition, key })));
  }
}

async function rowsAtOtherEnd(
  { store, keyOf }: Context,
  identifier: Identifier,
  link: LinkRow,
): Promise<RowKey[]> {
  const partition = keyOf(link.other);
  if (link.kind === "outgoing") return [incomingRowKey(partition, identifier)];
  if (link.kind !== "incoming") return [correctionRow(partition, link.kind, identifier)];
  // Outgoing rows are keyed by time, and there may be several, so they have to be searched for.
  const found: RowKey[] = [];
  for await (const rows of scanPages(
    store,
    linksOfType(partition, typeNameOf(identifier), "outgoing"),
    PAGE_ROWS,
  )) {
    for (const { key, other } of rows.map(readLinkRow))
      if (other === identifier) found.push({ table: "links", partition, key });
  }
  return found;
}

/** Forgets an identifier that has no link and no event left. */
export async function purgeName(context: Context, key: string): Promise<void> {
  const { store } = context;
  const rest = await store.scan([
    { ...linksAt(key), limit: 1 },
    { table: "events", partition: key, limit: 1 },
  ]);
  if (rest.flat().length === 0) await store.write([removal(nameRowKey(key))]);
}

function removal(row: RowKey): Mutation {
  return { ...row, value: undefined };
}
