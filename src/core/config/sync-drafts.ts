import type { EntityType } from "../entities/entity.ts";
import { isObject, type Json, type JsonObject } from "../json.ts";
import type { Sync } from "../sync.ts";
import { type Config, compileConfig } from "./config.ts";
import type { Definitions } from "./definitions.ts";
import { ignoredBy } from "./drafts.ts";
import { ConfigProblem } from "./problem.ts";

// A sync can be tried before it is put in force. The command sends the server what decides its records, and no secret.

const SECTIONS = ["timezone", "week_starts", "attributes", "audiences", "entities", "consent", "policies"];
const NO_REQUEST = { url: "http://localhost/" };

export function draftOfSync({ plain }: Config, sync: Sync): JsonObject {
  const settings = plain as Record<string, Record<string, JsonObject>>;
  const { add, remove, ...own } = settings.syncs?.[sync.name] ?? {};
  return { ...pick(settings, SECTIONS), sync: own, destination: sync.destination };
}

/** The configuration in force, as it would be with the draft. Throws `ConfigProblem`. */
export function withSyncDraft(
  inForce: Config,
  name: string,
  draft: JsonObject,
): { config: Config; sync: Sync } {
  const own = { ...(isObject(draft.sync) && draft.sync), add: NO_REQUEST, remove: NO_REQUEST };
  const { definitions, syncs } = compileConfig({
    ...pick(inForce.plain, ["retention"]),
    ...ignoredBy(inForce),
    ...pick(draft, SECTIONS),
    syncs: { [name]: own },
  });
  const sync = { ...(syncs[0] as Sync), destination: String(draft.destination) };
  const built = inForce.definitions.entityTypes.map(({ edition }) => edition.id);
  const unbuilt = typesReadBy(sync, definitions).find(({ edition }) => !built.includes(edition.id));
  if (unbuilt)
    throw new ConfigProblem(
      ["entities", unbuilt.name],
      "the sync depends on this type, and the server has not built it with this key. Put the type in force, wait until the backlog is 0, and then try the sync.",
    );
  return { config: { ...inForce, definitions }, sync };
}

/** The entity types whose figures decide a sync's records. */
export function typesReadBy(sync: Sync, { audiences, entityTypes }: Definitions): EntityType[] {
  const ofAudience = audiences.find(({ name }) => name === sync.audience)?.entityReads ?? [];
  const names = [sync.entityType, ...[...ofAudience, ...sync.entityReads].map(({ type }) => type)];
  return entityTypes.filter(({ name }) => names.includes(name));
}

function pick(settings: unknown, names: string[]): Record<string, Json> {
  return Object.fromEntries(Object.entries(settings ?? {}).filter(([name]) => names.includes(name)));
}
