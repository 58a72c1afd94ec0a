import type { Config } from "../../core/config/config.ts";
import type { Identifier, KeyOf } from "../../core/identity/identifier.ts";
import { groupsOf, mapAtMost } from "../../util/groups.ts";
import type { Coordinator } from "../coordination/coordinator.ts";
import { IdentityResolver, type NamedPerson } from "../identity/identity-resolver.ts";
import { LinkReader } from "../identity/link-reader.ts";
import { relink } from "../identity/relink.ts";
import type { Erased } from "../storage/erasures.ts";
import type { EventTable } from "../storage/event-table.ts";
import type { LinkTable } from "../storage/link-table.ts";
import type { MutationWriter } from "../storage/tables.ts";

// Works out which identifiers an erasure covers.

const CANDIDATES_PER_RESOLVER = 1000;
const PARALLEL_READS = 16;

export interface ScopeParts {
  store: MutationWriter;
  readonly config: Config;
  keyOf: KeyOf;
  coordinator: Coordinator;
  links: LinkTable;
  events: EventTable;
  erased: Erased;
}

/** The person's own identifiers that other people use too: those that are shared, and crowds. */
export async function usedByOthers(parts: ScopeParts, { own, shared }: NamedPerson): Promise<Identifier[]> {
  const { config, keyOf } = parts;
  const links = new LinkReader(parts.links, config.identity, keyOf, { remembers: true });
  const areCommon = await mapAtMost(own, PARALLEL_READS, async (identifier) => {
    if (shared.includes(identifier)) return true;
    const around = await links.around(keyOf(identifier));
    const anchors = around.rows.filter(({ kind }) => kind === "incoming").map(({ other }) => other);
    return links.ask((_, graph) => anchors.some((anchor) => graph.limitOn(identifier, anchor) === "crowd"), {
      about: [identifier, around],
    });
  });
  return own.filter((_, index) => areCommon[index]);
}

/** The identifiers of a stronger kind whose events name this one. The list stops a little past each type's limit. */
export async function strongerNeighbours(parts: ScopeParts, identifier: Identifier): Promise<Identifier[]> {
  const { config, keyOf } = parts;
  const { linked, unlinked } = await new LinkReader(parts.links, config.identity, keyOf).around(
    keyOf(identifier),
  );
  return linked.filter(
    (other) => config.identity.compareKinds(identifier, other) > 0 && !unlinked.includes(other),
  );
}

/**
 * Finds the identifiers that the person's events name but that a limit keeps out of the profile. Their events may be
 * this person's, so they are erased too, unless they belong to another account or contact.
 */
export async function pastLimits(parts: ScopeParts, person: NamedPerson): Promise<Identifier[]> {
  const { identity } = parts.config;
  const listed = new Set([...person.own, ...person.shared]);
  const ignored = await mapAtMost(person.own, PARALLEL_READS, (anchor) =>
    ignoredByLimit(parts, anchor, listed),
  );
  const candidates = new Set(ignored.flat());
  const isNobodyElse = (each: Identifier): boolean =>
    candidates.has(each) || identity.typeOf(each).kind === "device";
  const found: Identifier[] = [];
  for (const group of groupsOf([...candidates], CANDIDATES_PER_RESOLVER)) {
    const resolver = new IdentityResolver(parts, { remembers: true });
    await mapAtMost(group, PARALLEL_READS, async (identifier) => {
      const { linked, merged } = await resolver.links.around(parts.keyOf(identifier));
      // Most are linked to this person alone, and need no stitching.
      const isAlone = merged.length === 0 && linked.every((other) => listed.has(other));
      if (isAlone || (await resolver.find(identifier))?.own.every(isNobodyElse)) found.push(identifier);
    });
  }
  return found;
}

async function ignoredByLimit(
  parts: ScopeParts,
  anchor: Identifier,
  listed: Set<Identifier>,
): Promise<Identifier[]> {
  const { config, keyOf } = parts;
  const key = keyOf(anchor);
  let { named, unlinked } = await namedBy(parts, key);
  // The purge follows links, so any that the supernode guard has left out are written now.
  if (parts.coordinator.linkGuard.mayHaveLeftOut(named.size)) {
    await relink(parts, key);
    ({ named, unlinked } = await namedBy(parts, key));
  }
  const candidates = [...named].filter(
    (other) =>
      !listed.has(other) &&
      !unlinked.has(other) &&
      config.identity.counts(other) &&
      // An account that another account's events name is a separate person. So is a contact that a contact's events name.
      (config.identity.typeOf(other).kind === "device" || config.identity.compareKinds(other, anchor) > 0),
  );
  if (candidates.length === 0) return [];
  const counted = new Set(
    await new LinkReader(parts.links, config.identity, keyOf).ask((_, graph) => graph.neighbours(anchor)),
  );
  return candidates.filter((other) => !counted.has(other));
}

async function namedBy(
  { links }: ScopeParts,
  anchorKey: string,
): Promise<Record<"named" | "unlinked", Set<Identifier>>> {
  const [named, unlinked] = [new Set<Identifier>(), new Set<Identifier>()];
  for await (const rows of links.pages(anchorKey)) {
    for (const { kind, other } of rows) {
      if (kind === "outgoing") named.add(other);
      if (kind === "unlink") unlinked.add(other);
    }
  }
  return { named, unlinked };
}
