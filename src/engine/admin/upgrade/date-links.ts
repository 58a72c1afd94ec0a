import type { Config } from "../../../core/config/config.ts";
import { asNumber } from "../../../core/decimal.ts";
import { type Identifier, typeNameOf, valueOfIdentifier } from "../../../core/identity/identifier.ts";
import type { Mutation } from "../../../core/store.ts";
import { groupsOf, mapAtMost } from "../../../util/groups.ts";
import type { Coordinator } from "../../coordination/coordinator.ts";
import { linksIn, rowsOfLinks } from "../../identity/relink.ts";
import type { PurgeParts } from "../../removal/purge.ts";
import { purgeName } from "../../removal/purge.ts";
import type { Erased } from "../../storage/erasures.ts";
import type { LinkPartition } from "../../storage/link-table.ts";
import { correctionChange, type End, incomingRemoval, nameRow, outgoingRow } from "../../storage/links.ts";
import type { SequenceId } from "../../storage/sequence-ids.ts";
import type { MutationWriter } from "../../storage/tables.ts";

const ROWS_PER_WRITE = 2000;
const PARALLEL_KEYS = 16;

export interface DateLinksParts extends PurgeParts {
  config: Config;
  coordinator: Coordinator;
  erased: Erased;
}

/**
 * Format 3 kept a link as two undated rows, each like today's incoming row. This writes every link again from its
 * events, with its time, and then takes away the old row at the anchor's end.
 */
export async function dateLinks(parts: DateLinksParts): Promise<void> {
  const { store, events, coordinator } = parts;
  for await (const rows of events.walk()) {
    const { anchors, links } = linksIn(parts, rows);
    await writeAll(store, [...anchors.map(nameRow), ...rowsOfLinks(links, coordinator.linkGuard)]);
  }
  for await (const partitions of parts.links.walkPartitions()) {
    const changes = partitions.map((partition) => changesTo(parts, partition));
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
      (key) => purgeName(parts, key),
    );
  }
}

interface LinkRewrite {
  first: Mutation[];
  /** The removals of the old rows. Until they land, a migration that runs again finds the same work. */
  last: Mutation[];
  /** The keys that have lost a link. */
  loosened: string[];
}

function changesTo(parts: DateLinksParts, { key, name, rows: links }: LinkPartition): LinkRewrite {
  const changes: LinkRewrite = { first: [], last: [], loosened: [] };
  if (name === undefined) return changes;
  const anchor = { identifier: name, key };
  const dated = new Set(links.filter(({ kind }) => kind === "outgoing").map(({ other }) => other));
  const unlinked = new Set(links.filter(({ kind }) => kind === "unlink").map(({ other }) => other));
  for (const { kind, other: identifier, madeIn } of links) {
    // An event is anchored on its strongest identifier, so a row that names a weaker one is at the anchor's end.
    if (kind !== "incoming" || parts.config.identity.compare(anchor.identifier, identifier) > 0) continue;
    changes.last.push(incomingRemoval(anchor.key, identifier));
    if (dated.has(identifier)) continue;
    const other = { identifier, key: parts.keyOf(identifier) };
    if ([anchor.identifier, identifier].some((end) => mayBeSum(parts, end))) {
      changes.first.push(incomingRemoval(other.key, anchor.identifier));
      changes.loosened.push(anchor.key, other.key);
      if (unlinked.has(identifier))
        changes.first.push(...unlinksCarriedOver(parts, anchor, identifier, dated, madeIn));
    } else {
      // A link that has no event left counts as the earliest.
      changes.first.push(outgoingRow({ anchor, other, time: 0, madeIn }));
    }
  }
  return changes;
}

/** Moves an unlink from a sum to the value that replaces the sum, if the anchor has exactly one value of that type. */
function unlinksCarriedOver(
  { keyOf }: DateLinksParts,
  anchor: End,
  sum: Identifier,
  dated: Set<Identifier>,
  madeIn: SequenceId,
): Mutation[] {
  const [heir, ...rivals] = [...dated].filter((each) => typeNameOf(each) === typeNameOf(sum));
  if (heir === undefined || rivals.length > 0) return [];
  return [
    correctionChange(anchor.key, "unlink", heir, madeIn),
    correctionChange(keyOf(heir), "unlink", anchor.identifier, madeIn),
  ];
}

/**
 * Whether an identifier that no event gives today was made by adding two numerals. With `retention`, its events
 * may simply have expired, so then only a value that looks like a sum is taken for one.
 */
function mayBeSum({ config: { identity, retention } }: DateLinksParts, identifier: Identifier): boolean {
  if (!identity.typeOf(identifier).from.includes("+")) return false;
  return retention.lengthMs === undefined || asNumber(valueOfIdentifier(identifier)) !== undefined;
}

async function writeAll(store: MutationWriter, mutations: Mutation[]): Promise<void> {
  for (const group of groupsOf(mutations, ROWS_PER_WRITE)) await store.write(group);
}
