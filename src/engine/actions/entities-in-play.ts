import type { Action, ActionScope } from "../../core/action.ts";
import type { Config } from "../../core/config/config.ts";
import { keyInPlay } from "../../core/entities/entity.ts";
import type { Profiles } from "../profiles/profiles.ts";

/** Reads the entities that some actions' expressions need, for one person and the event, if there is one. */
export async function entitiesFor(
  { definitions }: Config,
  profiles: Profiles,
  actions: Action[],
  { profile, event }: ActionScope,
): Promise<ActionScope["entities"]> {
  const types = definitions.entityTypes.filter(({ name }) =>
    actions.some(({ entitiesRead }) => entitiesRead.includes(name)),
  );
  if (types.length === 0) return undefined;
  const reads = types.map(async (type) => {
    const key = keyInPlay(type, profile.entities, event);
    return [type.name, key === undefined ? undefined : (await profiles.observeEntity(type, key, {}))?.entity];
  });
  return Object.fromEntries(await Promise.all(reads));
}
