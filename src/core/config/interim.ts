import { field, isObject, type Json, type JsonObject } from "../json.ts";
import { type Config, compileConfig } from "./config.ts";
import { partOf } from "./drafts.ts";
import { ConfigProblem } from "./problem.ts";

/** The sections that say what is computed. They hold no secret, so the store can keep the last ones that were in force. */
export const DEFINING_SECTIONS = ["attributes", "audiences", "entities"];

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
