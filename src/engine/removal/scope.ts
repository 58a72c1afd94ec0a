import { groupsOf, mapAtMost } from "../../core/groups.ts";
import { type Identifier, KINDS } from "../../core/identity/identifier.ts";
import { scanPages } from "../../core/store.ts";
import { hasFullOutgoingSide } from "../cluster/full-sides.ts";
import type { Context } from "../context.ts";
import { Links } from "../link-reader.ts";
import { linksAt, readLinkRow } from "../links.ts";
import { type NamedPerson, People } from "../read/people.ts";
import { relink } from "../relink.ts";

// Works out which identifiers an erasure covers.

const PAGE_ROWS = 1000;
const PARALLEL_READS = 16;

/** The person's own identifiers that other people use too: those that are shared, and crowds. */
export async function usedByOthers(context: Context, { own, shared }: NamedPerson): Promise<Identifier[]> {
  const { store, config, keyOf } = context;
  const links = new Links(store, config.identity, keyOf, { remembers: true });
  const verdicts = await mapAtMost(own, PARALLEL_READS, async (identifier) => {
    if (shared.includes(identifier)) return true;
    const around = await links.around(keyOf(identifier));
    const anchors = around.rows.filter(({ kind }) => kind === "incoming").map(({ other }) => other);
    return links.ask((_, graph) => anchors.some((anchor) => graph.limitOn(identifier, anchor) === "crowd"), {
      about: [identifier, around],
    });
  });
  return own.filter((_, index) => verdicts[index]);
}

/** The identifiers of a stronger kind whose events name this one, up to a little past each type's limit. */
export async function strongerNeighbours(context: Context, identifier: Identifier): Promise<Identifier[]> {
  const { store, config, keyOf } = context;
  const { linked, unlinked } = await new Links(store, config.identity, keyOf).around(keyOf(identifier));
  return linked.filter((other) => isWeaker(context, identifier, other) && !unlinked.includes(other));
}

/**
 * The identifiers that the person's events name, that a limit keeps out of the profile, and that belong to no other
 * account or contact. Their events may be this person's.
 */
export async function pastLimits(context: Context, person: NamedPerson): Promise<Identifier[]> {
  const { identity } = context.config;
  const listed = new Set([...person.own, ...person.shared]);
  const ignored = await mapAtMost(person.own, PARALLEL_READS, (anchor) =>
    ignoredByLimit(context, anchor, listed),
  );
  const found: Identifier[] = [];
  for (const group of groupsOf([...new Set(ignored.flat())], PAGE_ROWS)) {
    const people = new People(context, { remembers: true });
    await mapAtMost(group, PARALLEL_READS, async (identifier) => {
      const { own = [] } = (await people.find(identifier)) ?? {};
      if (own.every((each) => each === identifier || identity.typeOf(each).kind === "device"))
        found.push(identifier);
    });
  }
  return found;
}

async function ignoredByLimit(
  context: Context,
  anchor: Identifier,
  listed: Set<Identifier>,
): Promise<Identifier[]> {
  const { store, config, keyOf } = context;
  const key = keyOf(anchor);
  // The links that a full side left out are written now, since the purge finds their other ends by them.
  if (store.sharing && (await hasFullOutgoingSide(store, key))) await relink(context, key);
  const named = new Set<Identifier>();
  const unlinked = new Set<Identifier>();
  for await (const rows of scanPages(store, linksAt(key), PAGE_ROWS)) {
    for (const { kind, other } of rows.map(readLinkRow)) {
      if (kind === "unlink") unlinked.add(other);
      if (kind !== "outgoing" || listed.has(other) || !config.identity.counts(other)) continue;
      // Another account that this one's events name is someone in its own right, and so is a contact's contact.
      if (config.identity.typeOf(other).kind === "device" || isWeaker(context, other, anchor))
        named.add(other);
    }
  }
  if (named.size === 0) return [];
  const standing = new Set(
    await new Links(store, config.identity, keyOf).ask((_, graph) => graph.neighbours(anchor)),
  );
  return [...named].filter((other) => !standing.has(other) && !unlinked.has(other));
}

function isWeaker({ config: { identity } }: Context, identifier: Identifier, than: Identifier): boolean {
  return KINDS.indexOf(identity.typeOf(identifier).kind) > KINDS.indexOf(identity.typeOf(than).kind);
}
