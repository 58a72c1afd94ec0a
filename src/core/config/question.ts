import { Calendar } from "../calendar.ts";
import { quote, suggest, UserError } from "../errors.ts";
import { Budget } from "../expression/budget.ts";
import { compileExpression } from "../expression/compile.ts";
import { asOutput, type ValueType } from "../expression/compiled.ts";
import { field, isObject, type Json, type JsonObject } from "../json.ts";
import type { Measure } from "../measure.ts";
import { Retention } from "../retention.ts";
import { type Config, consentRulesOf } from "./config.ts";
import { compileDefinitions, type Definitions, type Subject } from "./definitions.ts";
import { checkSections, SECTIONS, withBudget } from "./drafts.ts";
import { readSettings } from "./schema.ts";
import { readYaml } from "./yaml.ts";

/** What the expressions of a question may spend on one profile. This many steps take under a tenth of a second. */
const PROFILE_STEPS = 2_000_000;

/** Definitions that are compiled for one request, and as much of them as that request reads. */
export interface View {
  definitions: Definitions;
  retention: Retention;
  measures: Measure[];
  /** The reader refills it for each profile. */
  budget: Budget;
}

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
  /** YAML that adds to the definitions in force, and replaces those of the same names. */
  definitions?: string | undefined;
  where?: string | undefined;
  audience?: string | undefined;
  /** Expressions by the names of their columns, or one column for each attribute. */
  select?: Record<string, string> | "attributes" | undefined;
}

/** Throws `UserError`, and what it returns may throw `TooCostly`. */
export function compileQuestion(
  { definitions: draft = "", where, audience, select = {} }: Asked,
  inForce: Config,
): Question {
  const view = readYaml(draft, "definitions", undefined, (plain) => {
    checkSections(plain);
    // What is not a map is passed on as it is, for the schema to refuse.
    if (!isObject(plain)) return viewOf(plain);
    const settings = { ...(inForce.plain as JsonObject) };
    for (const section of SECTIONS) {
      const added = field(plain, section) ?? {};
      settings[section] = isObject(added) ? { ...(settings[section] as JsonObject), ...added } : added;
    }
    return viewOf(settings, [where ?? "", ...(select === "attributes" ? [] : Object.values(select))]);
  });
  const { definitions } = view;
  const conditions = [audience === undefined ? undefined : conditionOf(audience, definitions), where]
    .filter((source) => source !== undefined)
    .map((source) => blaming("where", () => definitions.condition(source)));
  const read = conditions.flatMap(({ measures }) => measures);
  const sources: [string, string][] =
    select === "attributes" ? definitions.attributes.map(({ name }) => [name, name]) : Object.entries(select);
  const columns = sources.map(([name, source]): Column => {
    let type: ValueType = "any";
    const { evaluate, measures } = blaming(`the column ${quote(name)}`, () =>
      definitions.derive((names) => {
        const compiled = compileExpression(source, names);
        type = compiled.type;
        return asOutput(compiled).run;
      }),
    );
    read.push(...measures);
    return { name, source, type, valueFor: (subject) => evaluate(subject).value };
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

/** `expressions` will be compiled over the view. They are needed now, because they say how to spell a purpose of consent. */
export function viewOf(plain: unknown, expressions: string[] = []): View {
  const settings = readSettings(plain);
  const calendar = new Calendar(settings.timezone, settings.week_starts);
  const budget = new Budget(PROFILE_STEPS);
  const definitions = withBudget(
    compileDefinitions(settings, calendar, consentRulesOf(settings, expressions)),
    budget,
  );
  return {
    definitions,
    retention: new Retention(settings.retention),
    measures: definitions.measures,
    budget,
  };
}

/** The view with only these measures, and those that they take their `since` from. */
export function narrowed(view: View, read: Measure[]): View {
  const hashes = new Set(read.flatMap(({ hash, since }) => [hash, since?.hash]));
  return { ...view, measures: view.measures.filter(({ hash }) => hashes.has(hash)) };
}

/** An audience's name is not always an expression: it may hold a hyphen, or an attribute may hide it. */
function conditionOf(audience: string, { audiences }: Definitions): string {
  const found = audiences.find(({ name }) => name === audience);
  if (found) return found.condition;
  const names = audiences.map(({ name }) => name);
  throw new UserError(`There is no audience ${quote(audience)}. ${suggest(audience, names)}`.trim());
}

function blaming<Result>(place: string, compile: () => Result): Result {
  try {
    return compile();
  } catch (error) {
    throw error instanceof UserError ? new UserError(`In ${place}: ${error.message}`) : error;
  }
}
