import type { Config } from "../../core/config/config.ts";
import type { Definitions } from "../../core/config/definitions.ts";
import { traitsOf } from "../../core/config/entities.ts";
import { entityKeyIn, scopeOf } from "../../core/config/profile-names.ts";
import { type EntityFacts, type EntityFigures, typeOfEntity } from "../../core/entities/entity.ts";
import { entityNamedBy, unownedLogOf } from "../../core/entities/ids.ts";
import { timeOf } from "../../core/sort-key.ts";
import { NONE } from "../../util/groups.ts";
import type { NamedPerson } from "../identity/identity-resolver.ts";
import type { EntityTable } from "../storage/entity-table.ts";
import type { Erased } from "../storage/erasures.ts";
import type { Findings } from "./attribute-reader.ts";

// What a read adds to the findings from events: for an entity what else is stored of it, and for a person their entities.

export interface FactParts {
  readonly config: Config;
  entities: EntityTable;
  erased: Erased;
}

/** Gives the figures of a person's entity, or undefined if it has none. */
export type ReadEntity = (type: string, key: string) => Promise<EntityFigures | undefined>;

/** Resolves to false if the entity has neither events nor traits. They are read last, since a purge keeps traits first. */
export async function addFacts(
  { config, entities, erased }: FactParts,
  { id, own }: NamedPerson,
  { subject, eventCount }: Findings,
  at: number | undefined,
): Promise<boolean> {
  const [type, name] = [typeOfEntity(config, id), entityNamedBy(own[0] as string)];
  if (!type?.counts(name.key)) return false;
  const kept = await entities.kept(id);
  const facts: EntityFacts = {
    ...name,
    keptTraits: kept?.traits.filter(([, , order]) => at === undefined || timeOf(order) <= at) ?? NONE,
    erasedAt: erased.timeOf(unownedLogOf(id)),
    purgedAt: kept?.purgedAt ?? 0,
  };
  subject.entity = () => facts;
  return eventCount > 0 || traitsOf(subject, type.traits).some(([, value]) => value !== null);
}

/** Expressions cannot wait, so a person's entities are read before any is evaluated. */
export async function addEntities(
  { entityTypes, entityReads }: Definitions,
  { subject }: Findings,
  readEntity: ReadEntity,
): Promise<void> {
  const types = entityTypes.filter(({ name }) => entityReads.some(({ type }) => type === name));
  const figures = await Promise.all(
    types.map((type) => {
      const key = entityKeyIn(scopeOf(subject), type);
      return key === null ? undefined : readEntity(type.name, key);
    }),
  );
  subject.entityOf = (wanted) => figures[types.findIndex(({ name }) => name === wanted)];
}
