// What an expression about a person can read of their entities, such as `company.seats`.
import { audiencesOfType, entityResource, entitySearch, isEntityId } from "../../api/entities.ts";
import { call, hasStatus } from "../../api/http.ts";
import type { Answers, Config, Entity, EntityType, LatestEvents, Profile } from "../../api/types.ts";
import { isPlainName } from "./expressions.ts";

/** For each type, and again for the entities of unowned events. */
const SAMPLED_ENTITIES = 5;

export interface EntityNames {
  keys: string[];
  audiences: string[];
  attributes: string[];
  traits: string[];
}

/** The names of traits come from `sample`. A type that is being built cannot be read yet. */
export function entityNamesOf(config: Pick<Config, "entities" | "audiences">, sample: Entity[]): EntityNames {
  const types = config.entities.filter(({ isBuilding }) => !isBuilding);
  const qualified = (namesOf: (type: EntityType) => string[]): string[] =>
    types.flatMap((type) => [...new Set(namesOf(type))].map((name) => `${type.name}.${name}`));
  return {
    keys: qualified(() => ["key"]),
    audiences: qualified(({ name }) =>
      audiencesOfType(config, name)
        .map((each) => each.name)
        .filter(isPlainName),
    ),
    attributes: qualified(({ attributes }) => attributes.filter(isPlainName)),
    traits: qualified(({ name }) =>
      sample
        .filter(({ type }) => type === name)
        .flatMap(({ traits }) =>
          Object.keys(traits)
            .filter(isPlainName)
            .map((trait) => `traits.${trait}`),
        ),
    ),
  };
}

/** A few of the entities that these profiles have, and that the unowned events among these name. */
export async function sampleEntities(
  types: EntityType[],
  { profiles, events }: { profiles: Profile[]; events: LatestEvents["events"] },
  signal: AbortSignal,
): Promise<Entity[]> {
  const few = <Item>(items: Item[]): Item[] => [...new Set(items)].slice(0, SAMPLED_ENTITIES);
  const ofPeople = types
    .filter(({ isBuilding }) => !isBuilding)
    .flatMap(({ name: type }) =>
      few(profiles.map(({ entities }) => entities?.[type]).filter((key) => typeof key === "string")).map(
        (key) =>
          call<Entity>(entityResource({ type, key }), { signal }).catch((error) => {
            if (hasStatus(error, 404)) return [];
            throw error;
          }),
      ),
    );
  const unowned = few(events.map(({ ref }) => ref).filter(isEntityId)).map(
    async (id) => (await call<Answers["Entities"]>(entitySearch(id), { signal })).entities,
  );
  return (await Promise.all([...ofPeople, ...unowned])).flat();
}
