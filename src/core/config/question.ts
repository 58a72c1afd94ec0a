import { type EntityType, qualified, shortNameOf } from "../entities/entity.ts";
import { EntityBuilding, quote, suggest, UserError } from "../errors.ts";
import { compileExpression } from "../expression/compile.ts";
import { asOutput, type ValueType } from "../expression/compiled.ts";
import { field, isObject, type Json, type JsonObject } from "../json.ts";
import type { Config } from "./config.ts";
import type { Derived, Subject } from "./definitions.ts";
import { checkSections, SECTIONS } from "./drafts.ts";
import { ConfigProblem } from "./problem.ts";
import { narrowed, type View, viewOf, viewOfEntities } from "./view.ts";
import { readYaml } from "./yaml.ts";

export interface Column {
  name: string;
  source: string;
  type: ValueType;
  valueFor(subject: Subject): Json;
}

export interface Question extends View {
  matches(subject: Subject): boolean;
  columns: Column[];
}

export interface Asked {
  /** The entity type that it is about. Without one it is about people, unless `audience` is an entity type's. */
  entity?: string | undefined;
  /** YAML that adds to the definitions in force, and replaces those of the same names. */
  definitions?: string | undefined;
  where?: string | undefined;
  audience?: string | undefined;
  /** Expressions by the names of their columns, or one column for each attribute. */
  select?: Record<string, string> | "attributes" | undefined;
}

/** Throws `UserError`, which may be `EntityBuilding`. What it returns may throw `TooCostly`. */
export function compileQuestion(asked: Asked, inForce: Config): Question {
  try {
    return questionOf(asked, inForce);
  } catch (error) {
    // The definitions in force lack a new type, so an expression that reads it fails to compile until it is built.
    const text = JSON.stringify([asked.definitions, asked.where, asked.select]);
    const awaited = inForce.building.find(({ name }) => new RegExp(`(?<![\\w.])${name}\\.`).test(text));
    throw awaited && error instanceof UserError ? new EntityBuilding(awaited.name) : error;
  }
}

function questionOf(asked: Asked, inForce: Config): Question {
  const { definitions: draft = "", where, audience, select = {} } = asked;
  const typeName = typeAskedAbout(asked, inForce);
  const view = readYaml(draft, "definitions", undefined, (plain) => {
    checkSections(plain);
    // What is not a map is passed on as it is, for the schema to refuse.
    if (!isObject(plain)) return viewOf(plain);
    const settings = inForce.plain as JsonObject;
    if (typeName !== undefined) return viewWithDraft(settings, typeName, plain);
    const expressions = [where ?? "", ...(select === "attributes" ? [] : Object.values(select))];
    return viewOf(withDraft(settings, plain), expressions);
  });
  const { definitions } = view;
  const conditions = [audience === undefined ? undefined : conditionOf(audience, view), where]
    .filter((source) => source !== undefined)
    .map((source) => blaming("where", () => definitions.condition(source)));
  const read: Derived[] = [...conditions];
  const sources: [string, string][] =
    select === "attributes" ? definitions.attributes.map(({ name }) => [name, name]) : Object.entries(select);
  const columns = sources.map(([name, source]): Column => {
    let type: ValueType = "any";
    const derived = blaming(`the column ${quote(name)}`, () =>
      definitions.derive((names) => {
        const compiled = compileExpression(source, names);
        type = compiled.type;
        return asOutput(compiled).run;
      }),
    );
    read.push(derived);
    return { name, source, type, valueFor: (subject) => derived.evaluate(subject).value };
  });
  return {
    ...narrowed(view, read),
    columns,
    matches: (subject) => conditions.every(({ evaluate }) => evaluate(subject).value),
  };
}

/** A `compileQuestion` that gives its latest result again, for as long as the question and the configuration stay the same. */
export function rememberingCompiler(): typeof compileQuestion {
  let latest: { text: string; inForce: Config; question: Question } | undefined;
  return (asked, inForce) => {
    const text = JSON.stringify(asked);
    if (latest?.text !== text || latest.inForce !== inForce)
      latest = { text, inForce, question: compileQuestion(asked, inForce) };
    return latest.question;
  };
}

/** Undefined for people. */
function typeAskedAbout({ entity, audience }: Asked, { definitions, building }: Config): string | undefined {
  const names = [...definitions.entityTypes, ...building].map(({ name }) => name);
  const name = entity ?? names.find((each) => audience?.startsWith(`${each}.`));
  if (name === undefined) return undefined;
  if (building.some((type) => type.name === name)) throw new EntityBuilding(name);
  if (names.includes(name)) return name;
  throw new UserError(`There is no entity type ${quote(name)}. ${suggest(name, names)}`.trim());
}

function withDraft(settings: JsonObject, draft: JsonObject): JsonObject {
  const sections = SECTIONS.map((section) => {
    const added = field(draft, section) ?? {};
    return [section, isObject(added) ? { ...(settings[section] as JsonObject), ...added } : added];
  });
  return { ...settings, ...Object.fromEntries(sections) };
}

/** People's definitions are left out, since a draft may replace what they read. */
function viewWithDraft(settings: JsonObject, type: string, draft: JsonObject): View {
  const own = withDraft(field(field(settings, "entities"), type) as JsonObject, draft);
  try {
    const view = viewOf({ ...settings, attributes: {}, audiences: {}, entities: { [type]: own } });
    return viewOfEntities(view, view.definitions.entityTypes[0] as EntityType);
  } catch (error) {
    // The draft has its sections at the top, and that is where a problem's line is looked for.
    throw error instanceof ConfigProblem ? new ConfigProblem(error.path.slice(2), error.message) : error;
  }
}

/** An audience's name is not always an expression: it may hold a hyphen, or an attribute may hide it. */
function conditionOf(audience: string, { definitions: { audiences }, entityType }: View): string {
  const spellings = [audience, entityType && qualified(entityType.name, audience)];
  const found = audiences.find(({ name }) => spellings.includes(name));
  if (found) return found.condition;
  const isShort = entityType && !audience.includes(".");
  const names = audiences.map(({ name }) => (isShort ? shortNameOf(name) : name));
  throw new UserError(`There is no audience ${quote(audience)}. ${suggest(audience, names)}`.trim());
}

function blaming<Result>(place: string, compile: () => Result): Result {
  try {
    return compile();
  } catch (error) {
    throw error instanceof UserError ? new UserError(`In ${place}: ${error.message}`) : error;
  }
}
