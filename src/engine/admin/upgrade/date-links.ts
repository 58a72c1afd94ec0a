import { asNumber } from "../../../core/decimal.ts";
import { type Identifier, typeNameOf, valueOfIdentifier } from "../../../core/identity/identifier.ts";
import type { Mutation, PartitionRow, RowKey, Store } from "../../../core/store.ts";
import { groupsOf, mapAtMost } from "../../../util/groups.ts";
import type { Context } from "../../context.ts";
import type { LinkGuard } from "../../coordination/supernode-guard.ts";
import { linksIn, rowsOfLinks } from "../../identity/relink.ts";
import { purgeName } from "../../removal/purge.ts";
import { EventRow } from "../../storage/event-table.ts";
import {
  correctionRow,
  type End,
  incomingRowKey,
  NAME_KEY,
  nameRow,
  outgoingRow,
  readLinkRow,
} from "../../storage/links.ts";
import type { SequenceId } from "../../storage/sequence-ids.ts";

const ROWS_PER_WRITE = 2000;
const PARALLEL_KEYS = 16;

/**
 * Format 3 kept a link as two undated rows, each like today's incoming row. This writes every link again from its
 * events, with its time, and then takes away the old row at the anchor's end.
 */
export async function dateLinks(context: Context, sides: LinkGuard): Promise<void> {
  const { store } = context;
  for await (const rows of store.walk("events")) {
    const { anchors, links } = linksIn(context, rows.map(EventRow.fromDump));
    await writeAll(store, [...anchors.map(nameRow), ...rowsOfLinks(links, sides)]);
  }
  for await (const partitions of wholePartitions(store)) {
    const changes = partitions.map((rows) => changesTo(context, rows));
    await writeAll(
      store,
      changes.flatMap(({ first }) => first),
    );
    await writeAll(
      store,
      changes.flatMap(({ last }) => last),
    );
    await mapAtMost(
      changes.flatMap(({ loosened }) => loosened),
      PARALLEL_KEYS,
      (key) => purgeName(context, key),
    );
  }
}

interface Changes {
  first: Mutation[];
  /** The removals of the old rows. Until they land, a migration that runs again finds the same work. */
  last: Mutation[];
  /** The keys that have lost a link. */
  loosened: string[];
}

function changesTo(context: Context, [nameRow, ...rest]: PartitionRow[]): Changes {
  const changes: Changes = { first: [], last: [], loosened: [] };
  if (nameRow?.key !== NAME_KEY) return changes;
  const anchor = { identifier: nameRow.value, key: nameRow.partition };
  const links = rest.map(readLinkRow);
  const dated = new Set(links.filter(({ kind }) => kind === "outgoing").map(({ other }) => other));
  const unlinked = new Set(links.filter(({ kind }) => kind === "unlink").map(({ other }) => other));
  for (const { kind, other: identifier, madeIn } of links) {
    // An event is anchored on its strongest identifier, so a row that names a weaker one is at the anchor's end.
    if (kind !== "incoming" || context.config.identity.compare(anchor.identifier, identifier) > 0) continue;
    changes.last.push(removal(incomingRowKey(anchor.key, identifier)));
    if (dated.has(identifier)) continue;
    const other = { identifier, key: context.keyOf(identifier) };
    if ([anchor.identifier, identifier].some((end) => mayBeSum(context, end))) {
      changes.first.push(removal(incomingRowKey(other.key, anchor.identifier)));
      changes.loosened.push(anchor.key, other.key);
      if (unlinked.has(identifier))
        changes.first.push(...unlinksCarriedOver(context, anchor, identifier, dated, madeIn));
    } else {
      // A link that has no event left counts as the earliest.
      changes.first.push(outgoingRow({ anchor, other, time: 0, madeIn }));
    }
  }
  return changes;
}

/** An unlink from a sum goes to the value that has taken its place, if the anchor has just one of that type. */
function unlinksCarriedOver(
  { keyOf }: Context,
  anchor: End,
  sum: Identifier,
  dated: Set<Identifier>,
  madeIn: SequenceId,
): Mutation[] {
  const [heir, ...rivals] = [...dated].filter((each) => typeNameOf(each) === typeNameOf(sum));
  if (heir === undefined || rivals.length > 0) return [];
  const rows = [
    correctionRow(anchor.key, "unlink", heir),
    correctionRow(keyOf(heir), "unlink", anchor.identifier),
  ];
  return rows.map((row) => ({ ...row, value: madeIn }));
}

/**
 * Whether an identifier that no event gives today was made by adding two numerals. With `retention`, its events
 * may simply have expired, so then only a value that looks like a sum is taken for one.
 */
function mayBeSum({ config: { identity, retention } }: Context, identifier: Identifier): boolean {
  if (!identity.typeOf(identifier).from.includes("+")) return false;
  return retention.lengthMs === undefined || asNumber(valueOfIdentifier(identifier)) !== undefined;
}

async function* wholePartitions(store: Store): AsyncGenerator<PartitionRow[][]> {
  const partitions: PartitionRow[][] = [];
  for await (const page of store.walk("links")) {
    for (const row of page) {
      if (partitions.at(-1)?.[0]?.partition === row.partition) partitions.at(-1)?.push(row);
      else partitions.push([row]);
    }
    // The last one may go on in the next page.
    yield partitions.splice(0, partitions.length - 1);
  }
  yield partitions;
}

async function writeAll(store: Store, mutations: Mutation[]): Promise<void> {
  for (const group of groupsOf(mutations, ROWS_PER_WRITE)) await store.write(group);
}

function removal(row: RowKey): Mutation {
  return { ...row, value: undefined };
}
