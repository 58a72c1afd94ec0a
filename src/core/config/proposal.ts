import { field, isObject, type Json, type JsonObject, valueKey } from "../json.ts";
import type { Config } from "./config.ts";
import { checkSections, partOf, SECTIONS, SURROUNDINGS } from "./drafts.ts";
import { narrowed, type View, viewOf } from "./question.ts";
import { readSettings } from "./schema.ts";
import { readYaml } from "./yaml.ts";

export interface Proposed {
  /** YAML with all the attributes and audiences, in place of those in force. */
  definitions: string;
  /** In place of all the settings that change what a definition means. */
  settings?: JsonObject | undefined;
  /** What stays as it is in force, such as `timezone` or `audiences.vip`. */
  keep?: string[] | undefined;
}

export interface Edits {
  added: string[];
  edited: string[];
  removed: string[];
}

/** A set of definitions that would replace those in force. The views read only what the audiences need. */
export interface Proposal {
  before: View;
  after: View;
  edits: Record<"settings" | "attributes" | "audiences", Edits>;
}

/** Throws `UserError`. */
export function compileProposal({ definitions, settings, keep = [] }: Proposed, inForce: Config): Proposal {
  const current = partOf(inForce, [...SURROUNDINGS, ...SECTIONS]);
  return readYaml(definitions, "definitions", undefined, (plain) => {
    checkSections(plain);
    if (!isObject(plain)) readSettings(plain);
    const proposed = {
      ...partOf(settings ? { plain: settings } : inForce, SURROUNDINGS),
      ...(plain as JsonObject),
    };
    for (const path of keep) {
      const [first = "", ...rest] = path.split(".");
      const name = rest.join(".");
      const kept = name ? field(field(current, first), name) : field(current, first);
      if (kept !== null) proposed[first] = name ? { ...(proposed[first] as JsonObject), [name]: kept } : kept;
    }
    const [before, after] = [forAudiences(current), forAudiences(proposed)];
    // The schema fills in defaults and reads numbers, so two spellings of one setting compare as equal.
    const [was, willBe] = [readSettings(current), readSettings(proposed)];
    const edits = {
      settings: editsBetween(partOf({ plain: was }, SURROUNDINGS), partOf({ plain: willBe }, SURROUNDINGS)),
      attributes: editsBetween(was.attributes, willBe.attributes),
      audiences: editsBetween(was.audiences, willBe.audiences),
    };
    return { before, after, edits };
  });
}

function forAudiences(plain: JsonObject): View {
  const view = viewOf(plain);
  return narrowed(
    view,
    view.definitions.audiences.flatMap(({ measures }) => measures),
  );
}

function editsBetween(before: object, after: object): Edits {
  const [was, willBe] = [fingerprintsOf(before), fingerprintsOf(after)];
  return {
    added: [...willBe.keys()].filter((name) => !was.has(name)),
    edited: [...willBe.keys()].filter((name) => was.has(name) && was.get(name) !== willBe.get(name)),
    removed: [...was.keys()].filter((name) => !willBe.has(name)),
  };
}

/** The order of options, and white space around an expression, make no difference. */
function fingerprintsOf(section: object): Map<string, string> {
  const trimmed: Record<string, Json> = JSON.parse(
    JSON.stringify(section, (_, value) => (typeof value === "string" ? value.trim() : value)),
  );
  return new Map(Object.entries(trimmed).map(([name, value]) => [name, valueKey(value)]));
}
