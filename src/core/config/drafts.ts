import { Document, isCollection, isScalar, visit } from "yaml";
import { Calendar, PERIODS } from "../calendar.ts";
import { Budget } from "../expression/budget.ts";
import { FUNCTION_NAMES } from "../expression/calls.ts";
import { eventNames } from "../expression/event-names.ts";
import { field, isObject, type JsonObject } from "../json.ts";
import { LATEST_IMPORT, TRAITS } from "../measure.ts";
import { AGGREGATE_OPTIONS, COMMON_OPTIONS } from "./aggregate-options.ts";
import { type Config, compileConfig } from "./config.ts";
import type { Definitions } from "./definitions.ts";
import { ConfigProblem } from "./problem.ts";
import { readYaml } from "./yaml.ts";

// A draft is the attributes and audiences of a configuration, to be tried with the rest of the one in force.

export const SECTIONS = ["attributes", "audiences"] as const;
/** The settings that change what a definition means. */
export const SURROUNDINGS = ["timezone", "week_starts", "retention", "consent", "entities"];
/** A loop spends one step for each character of its body, for each item. This many steps take under a second. */
const DRAFT_STEPS = 20_000_000;
const MAX_ONE_LINE_CHARACTERS = 44;

/** The words that a draft can use, for an editor to offer. */
export const VOCABULARY = {
  aggregates: Object.fromEntries(
    Object.entries(AGGREGATE_OPTIONS).map(([name, { needs, takes }]) => [
      name,
      [...needs, ...COMMON_OPTIONS, ...takes],
    ]),
  ),
  periods: PERIODS.flatMap((period) => [`this ${period}`, `previous ${period}`]),
  functions: FUNCTION_NAMES,
  eventFields: eventNames(new Calendar("UTC", "monday"), { withItem: true }).all,
};

/**
 * Throws `YamlProblem`, and the definitions that it returns may throw `TooCostly`. A draft cannot use environment
 * variables, since they hold the server's secrets.
 */
export function parseDefinitions(text: string, inForce: Config): Definitions {
  return readYaml(text, "the draft", undefined, (plain) => {
    checkSections(plain);
    const draft = compileConfig(
      isObject(plain) ? { ...partOf(inForce, SURROUNDINGS), ...ignoredBy(inForce), ...plain } : plain,
    );
    return withBudget(draft.definitions, new Budget(DRAFT_STEPS));
  });
}

export function checkSections(plain: unknown): void {
  const stray = isObject(plain) && Object.keys(plain).find((key) => !SECTIONS.some((name) => name === key));
  if (stray) throw new ConfigProblem([stray], `only ${SECTIONS.join(" and ")} can be tried here.`);
}

/**
 * A draft needs a budget because it runs on the thread that stores events. This changes the measures, so the
 * definitions must not be the ones in force.
 */
export function withBudget(definitions: Definitions, budget: Budget): Definitions {
  for (const measure of definitions.measures)
    if (measure !== TRAITS && measure !== LATEST_IMPORT) measure.match = budget.bound(measure.match);
  return {
    ...definitions,
    figuresOf: budget.bound(definitions.figuresOf),
    explain: budget.bound(definitions.explain),
    audiencesOf: budget.bound(definitions.audiencesOf),
    condition(source) {
      const { evaluate, explain, ...dependencies } = definitions.condition(source);
      return { ...dependencies, evaluate: budget.bound(evaluate), explain: budget.bound(explain) };
    },
    derive(compiler) {
      const derived = definitions.derive(compiler);
      return { ...derived, evaluate: budget.bound(derived.evaluate) };
    },
  };
}

/** The attributes and audiences in force, as the text of a draft. */
export function definitionsText(config: Config): string {
  const sections = partOf(config, SECTIONS);
  if (Object.keys(sections).length === 0) return "";
  const document = new Document(sections, { schema: "failsafe", aliasDuplicateObjects: false });
  visit(document, (_, node, ancestors) => {
    if (isScalar(node)) node.value = String(node.value).trim();
    // Only collections inside a section may go on one line. The section's own map has three ancestors: the document,
    // the top map and a pair.
    if (isCollection(node) && ancestors.length > 3)
      node.flow = JSON.stringify(node).length <= MAX_ONE_LINE_CHARACTERS;
  });
  return document.toString({ lineWidth: 0, singleQuote: true });
}

/** The one identity setting that definitions depend on: a value that it names is no entity's key. */
export function ignoredBy({ plain }: Pick<Config, "plain">): JsonObject {
  const ignore = field(field(plain as JsonObject, "identity"), "ignore");
  return ignore === null ? {} : { identity: { ignore } };
}

export function partOf({ plain }: Pick<Config, "plain">, names: readonly string[]): JsonObject {
  return Object.fromEntries(Object.entries(plain ?? {}).filter(([name]) => names.includes(name)));
}
