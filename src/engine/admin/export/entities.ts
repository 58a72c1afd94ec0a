import type { Entity, EntityType } from "../../../core/entities/entity.ts";
import { groupsOf, mapAtMost } from "../../../util/groups.ts";
import type { NamedPerson } from "../../identity/identity-resolver.ts";
import { asPerson } from "../../identity/subjects.ts";
import { Profiles } from "../../profiles/profiles.ts";
import type { RollupRequests } from "../../profiles/rollups/rollup-requests.ts";
import { throttle } from "../../storage/throttled-store.ts";
import { checkBuilt } from "../query/subjects.ts";
import type { ExportParts, Selection } from "./profiles.ts";

const PARALLEL_ENTITIES = 16;

/** Every entity of a type, or the members of one of its audiences, some at a time. */
export async function* allEntities(
  parts: ExportParts,
  rollupRequests: RollupRequests,
  type: EntityType,
  { audience, at }: Selection,
): AsyncGenerator<Entity[]> {
  const profiles = new Profiles(throttle(parts), rollupRequests);
  for await (const page of namedEntities(parts, type)) {
    for (const group of groupsOf(page, PARALLEL_ENTITIES)) {
      const found = await mapAtMost(group, PARALLEL_ENTITIES, (each) => profiles.observe(each, { at }));
      checkBuilt(parts, type);
      yield found
        .filter((each) => audience === undefined || each?.audiences.includes(audience))
        .flatMap((each) => each?.entity ?? []);
    }
  }
}

/** Every entity of a type that has been named, with events or not, in the order of their ids. */
export async function* namedEntities(parts: ExportParts, type: EntityType): AsyncGenerator<NamedPerson[]> {
  for await (const page of throttle(parts).entities.pages(type.tag)) {
    parts.coordinator.checkReady();
    checkBuilt(parts, type);
    yield page.map((entity) => asPerson(entity.id, entity));
  }
  checkBuilt(parts, type);
}
