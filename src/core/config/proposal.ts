import type { EntityType } from "../entities/entity.ts";
import { field, isObject, type Json, type JsonObject, valueKey } from "../json.ts";
import type { Config } from "./config.ts";
import { checkSections, ignoredBy, partOf, SECTIONS, SURROUNDINGS } from "./drafts.ts";
import { readSettings } from "./schema.ts";
import { narrowed, type View, viewOf, viewOfEntities } from "./view.ts";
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

/** The same people or entities, now and under the proposal. A type that is removed has no view after. */
export type Pair = [before: View, after: View | undefined];

/** A set of definitions that would replace those in force. The views read only what the audiences need. */
export interface Proposal {
  people: Pair;
  entities: Pair[];
  /** The audiences that depend on an entity type which has yet to be built from history. */
  uncounted: { name: string; entity: string }[];
  edits: Record<"settings" | "attributes" | "audiences", Edits> & { entities: Edits & { rekeyed: string[] } };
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
    const [before, after] = [current, proposed].map((each) => viewOf({ ...each, ...ignoredBy(inForce) })) as [
      View,
      View,
    ];
    // The schema fills in defaults and reads numbers, so two spellings of one setting compare as equal.
    const [was, willBe] = [readSettings(current), readSettings(proposed)];
    const plainSettings = SURROUNDINGS.filter((name) => name !== "entities");
    const entities = editsBetween(was.entities, willBe.entities);
    const unbuilt = after.definitions.entityTypes
      .filter(({ name, edition }) => typeIn(before, name)?.edition.id !== edition.id)
      .map(({ name }) => name);
    const rekeyed = unbuilt.filter((name) => typeIn(before, name));
    const edits = {
      settings: editsBetween(partOf({ plain: was }, plainSettings), partOf({ plain: willBe }, plainSettings)),
      attributes: editsBetween(was.attributes, willBe.attributes),
      audiences: editsBetween(was.audiences, willBe.audiences),
      entities: { ...entities, edited: entities.edited.filter((name) => !rekeyed.includes(name)), rekeyed },
    };
    return { ...countable(before, after, unbuilt, inForce), edits };
  });
}

/** `unbuilt` are the proposed types whose figures do not exist yet. */
function countable(
  before: View,
  after: View,
  unbuilt: string[],
  { building }: Config,
): Omit<Proposal, "edits"> {
  const uncounted = after.definitions.audiences.flatMap(({ name, entityReads }) => {
    const read = entityReads.find(({ type }) => unbuilt.includes(type));
    return read ? [{ name, entity: read.type }] : [];
  });
  const people = [before, after].map((view) =>
    narrowed(
      view,
      view.definitions.audiences.filter(({ name }) => !uncounted.some((each) => each.name === name)),
    ),
  ) as Pair;
  const entities: Pair[] = [];
  for (const entity of new Set(
    [after, before].flatMap(({ definitions }) => definitions.entityTypes.map(({ name }) => name)),
  )) {
    const pair = [before, after].map((view) => {
      const type = typeIn(view, entity);
      return type && narrowed(viewOfEntities(view, type), type.definitions.audiences);
    }) as Pair;
    const names = audiencesIn(pair);
    if (unbuilt.includes(entity) || building.some(({ name }) => name === entity))
      uncounted.push(...names.map((name) => ({ name, entity })));
    else if (names.length > 0) entities.push(pair);
  }
  return { people, entities, uncounted };
}

/** The proposed ones come first. */
export function audiencesIn([before, after]: Pair): string[] {
  return [
    ...new Set([after, before].flatMap((view) => view?.definitions.audiences ?? []).map(({ name }) => name)),
  ];
}

function typeIn({ definitions }: View, name: string): EntityType | undefined {
  return definitions.entityTypes.find((type) => type.name === name);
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
