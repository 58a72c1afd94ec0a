import { field, isObject, type Json, type JsonObject } from "../json.ts";
import { type Config, compileConfig } from "./config.ts";
import { partOf } from "./drafts.ts";
import { ConfigProblem } from "./problem.ts";

const DEFINING_SECTIONS = ["attributes", "audiences", "entities"];

/** What the store keeps of the configuration in force, for a server that starts with a new entity type. */
export function withoutSecrets(config: Config): JsonObject {
  const sections = partOf(config, [...DEFINING_SECTIONS, "policies", "actions"]);
  return withActions(sections, (_, { webhook, ...rest }) => rest);
}

/** Gives the stored actions the webhooks that they have now. */
export function withWebhooksOf({ plain }: Config, stored: JsonObject): JsonObject {
  return withActions(stored, (name, action) => ({
    ...action,
    ...partOf({ plain: field(field(plain as Json, "actions"), name) }, ["webhook"]),
  }));
}

/**
 * The configuration that is in force while the entity types `unbuilt` are built. It has the previous definitions. A
 * policy, action or sync that does not fit those stays as it is in `previous`, or else waits.
 */
export function interimConfig(wanted: Config, unbuilt: string[], previous: JsonObject): Config {
  const plain = { ...(wanted.plain as JsonObject) };
  for (const section of DEFINING_SECTIONS) plain[section] = previous[section] ?? {};
  const upcoming = partOf({ plain: field(wanted.plain as Json, "entities") }, unbuilt);
  for (;;) {
    try {
      return { ...compileConfig(plain, upcoming), warnings: wanted.warnings };
    } catch (error) {
      const [section = "", name = ""] = error instanceof ConfigProblem ? error.path.map(String) : [];
      const items = plain[section];
      if (!isObject(items) || !(name in items)) throw error;
      const earlier = field(field(previous, section), name);
      const { [name]: misfit, ...others } = items;
      plain[section] = earlier === null || earlier === misfit ? others : { ...items, [name]: earlier };
    }
  }
}

function withActions(
  sections: JsonObject,
  change: (name: string, action: JsonObject) => JsonObject,
): JsonObject {
  const actions = Object.entries((sections.actions ?? {}) as Record<string, JsonObject>);
  return {
    ...sections,
    actions: Object.fromEntries(actions.map(([name, action]) => [name, change(name, action)])),
  };
}
