import { anchorOf, type EntityName, isEntityId, isPersonKey } from "../../core/entities/ids.ts";
import type { Identifier } from "../../core/identity/identifier.ts";
import type { EntityTable } from "../storage/entity-table.ts";
import type { LinkTable } from "../storage/link-table.ts";
import type { IdentityResolver, NamedPerson } from "./identity-resolver.ts";

// Reads and the background treat an entity as a person who has one key and no links. So they do a log of unowned events,
// which has no figures, but has to expire.

export function asPerson(id: string, { type, key }: EntityName): NamedPerson {
  return alone(id, anchorOf(type, key));
}

/** The person, the entity or the log of unowned events that a key belongs to. */
export async function findSubject(
  { links, entities }: { links: LinkTable; entities: EntityTable },
  resolver: IdentityResolver,
  key: string,
): Promise<NamedPerson | undefined> {
  if (isPersonKey(key)) return resolver.find(key);
  if (isEntityId(key)) return (await entities.namesOf([key])).map((name) => name && asPerson(key, name))[0];
  const anchor = await links.nameOf(key);
  return anchor === undefined ? undefined : alone(key, anchor);
}

function alone(id: string, anchor: Identifier): NamedPerson {
  return { id, keys: [id], own: [anchor], shared: [], tangled: [] };
}
