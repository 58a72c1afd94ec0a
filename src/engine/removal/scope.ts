import { MAX_LIMIT } from "../../core/config/fields.ts";
import { type Identifier, KINDS } from "../../core/identity/identifier.ts";
import { scanPages } from "../../core/store.ts";
import { groupsOf, mapAtMost } from "../../util/groups.ts";
import type { Context } from "../context.ts";
import { IdentityResolver, type NamedPerson } from "../identity/identity-resolver.ts";
import { LinkReader } from "../identity/link-reader.ts";
import { relink } from "../identity/relink.ts";
import { linksAt, readLinkRow } from "../storage/links.ts";

// Works out which identifiers an erasure covers.

const PAGE_ROWS = 1000;
const PARALLEL_READS = 16;

/** The person's own identifiers that other people use too: those that are shared, and crowds. */
export async function usedByOthers(context: Context, { own, shared }: NamedPerson): Promise<Identifier[]> {
  const { config, keyOf } = context;
  const links = new LinkReader(context.links, config.identity, keyOf, { remembers: true });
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
  const { config, keyOf } = context;
  const { linked, unlinked } = await new LinkReader(context.links, config.identity, keyOf).around(
    keyOf(identifier),
  );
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
  const candidates = new Set(ignored.flat());
  const isNobodyElse = (each: Identifier): boolean =>
    candidates.has(each) || identity.typeOf(each).kind === "device";
  const found: Identifier[] = [];
  for (const group of groupsOf([...candidates], PAGE_ROWS)) {
    const people = new IdentityResolver(context, { remembers: true });
    await mapAtMost(group, PARALLEL_READS, async (identifier) => {
      const { linked, merged } = await people.links.around(context.keyOf(identifier));
      // Most are linked to this person alone, and need no stitching.
      const isAlone = merged.length === 0 && linked.every((other) => listed.has(other));
      if (isAlone || (await people.find(identifier))?.own.every(isNobodyElse)) found.push(identifier);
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
  let { named, unlinked } = await namedBy(context, key);
  // A shared store may have left out links of a full side. They are written now, as the purge goes by them.
  if (store.sharing && named.size > MAX_LIMIT) {
    await relink(context, key);
    ({ named, unlinked } = await namedBy(context, key));
  }
  const candidates = [...named].filter(
    (other) =>
      !listed.has(other) &&
      !unlinked.has(other) &&
      config.identity.counts(other) &&
      // Another account that this one's events name is someone in its own right, and so is a contact's contact.
      (config.identity.typeOf(other).kind === "device" || isWeaker(context, other, anchor)),
  );
  if (candidates.length === 0) return [];
  const standing = new Set(
    await new LinkReader(context.links, config.identity, keyOf).ask((_, graph) => graph.neighbours(anchor)),
  );
  return candidates.filter((other) => !standing.has(other));
}

async function namedBy(
  { store }: Context,
  anchorKey: string,
): Promise<Record<"named" | "unlinked", Set<Identifier>>> {
  const [named, unlinked] = [new Set<Identifier>(), new Set<Identifier>()];
  for await (const rows of scanPages(store, linksAt(anchorKey), PAGE_ROWS)) {
    for (const { kind, other } of rows.map(readLinkRow)) {
      if (kind === "outgoing") named.add(other);
      if (kind === "unlink") unlinked.add(other);
    }
  }
  return { named, unlinked };
}

function isWeaker({ config: { identity } }: Context, identifier: Identifier, than: Identifier): boolean {
  return KINDS.indexOf(identity.typeOf(identifier).kind) > KINDS.indexOf(identity.typeOf(than).kind);
}
