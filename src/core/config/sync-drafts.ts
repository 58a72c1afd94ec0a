import { isObject, type Json, type JsonObject } from "../json.ts";
import type { Sync } from "../sync.ts";
import { type Config, compileConfig } from "./config.ts";

// A sync can be tried before it is put in force. The command sends the server what decides its records, and no secret.

const SECTIONS = ["timezone", "week_starts", "attributes", "audiences", "consent", "policies"];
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
    ...pick(draft, SECTIONS),
    syncs: { [name]: own },
  });
  return {
    config: { ...inForce, definitions },
    sync: { ...(syncs[0] as Sync), destination: String(draft.destination) },
  };
}

function pick(settings: unknown, names: string[]): Record<string, Json> {
  return Object.fromEntries(Object.entries(settings ?? {}).filter(([name]) => names.includes(name)));
}
