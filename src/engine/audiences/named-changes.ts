import { type EntityName, entityIdOf, isPersonKey } from "../../core/entities/ids.ts";
import type { FeedChange } from "../storage/changes.ts";
import type { EntityTable } from "../storage/entity-table.ts";

/**
 * Says which entity each change is about. The feed stores only ids, because a key such as a device's has to go when its
 * last user is erased.
 */
export async function withEntityNames<Change extends FeedChange>(
  entities: EntityTable,
  changes: Change[],
): Promise<Change[]> {
  const ids = [
    ...new Set(changes.flatMap(({ profile }) => (isPersonKey(profile) ? [] : entityIdOf(profile)))),
  ];
  if (ids.length === 0) return changes;
  const names = new Map<string, EntityName | undefined>(
    (await entities.namesOf(ids)).map((name, index) => [ids[index] as string, name]),
  );
  return changes.map((change) => {
    if (isPersonKey(change.profile)) return change;
    const id = entityIdOf(change.profile);
    return { ...change, profile: id, entity: names.get(id) ?? null };
  });
}
