import { allAudiences, type EntityType } from "../../core/entities/entity.ts";
import { EntityBuilding, quote, suggest } from "../../core/errors.ts";
import { UUID } from "../../core/identity/identifier.ts";
import { isoTime } from "../../core/timestamp.ts";
import type { Engine } from "../../engine/engine.ts";
import { NotFound } from "../http/failures.ts";

/** Throws the 404 for a profile, with a hint if `ref` looks mistyped. */
export function noProfile({ config }: Engine, ref: string, at?: number): never {
  const types = config.identity.types.map(({ name }) => name);
  const [type = "", value] = ref.split(":");
  let hint = "";
  if (value === undefined && !UUID.test(ref)) hint = " Give a profile id, or type:value, such as user_id:42.";
  else if (value !== undefined && !types.includes(type))
    hint = ` There is no such type. ${suggest(type, types)}`;
  throw new NotFound(
    `No profile has ${quote(ref)}${at === undefined ? "" : ` and an event by ${isoTime(at)}`}.${hint}`,
  );
}

/** Throws a 404 unless the configuration has this audience, and a 503 if its entity type is being built. */
export function requireAudience({ config }: Engine, name: string): void {
  const awaited = config.building.find((type) => name.startsWith(`${type.name}.`));
  if (awaited) throw new EntityBuilding(awaited.name);
  named("audience", allAudiences(config), name);
}

/** Throws a 404 for an unknown type, and a 503 for one that is being built. */
export function entityTypeNamed({ config }: Engine, name: string): EntityType {
  if (config.building.some((type) => type.name === name)) throw new EntityBuilding(name);
  return named("entity type", config.definitions.entityTypes, name);
}

export function named<Item extends { name: string }>(what: string, items: Item[], name: string): Item {
  const item = items.find((each) => each.name === name);
  if (item) return item;
  throw new NotFound(
    `There is no ${what} ${quote(name)}. ${suggest(
      name,
      items.map((each) => each.name),
    )}`.trim(),
  );
}
