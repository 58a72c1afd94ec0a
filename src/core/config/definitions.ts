import type { Calendar } from "../calendar.ts";
import { quote, UserError } from "../errors.ts";
import { compileCondition, compileExpression } from "../expression/compile.ts";
import { asOutput, type Compiled, type Names } from "../expression/compiled.ts";
import type { Json, JsonObject } from "../json.ts";
import { type Measure, TRAITS } from "../measure.ts";
import { compileMeasure } from "./measures.ts";
import { at, ConfigProblem } from "./problem.ts";
import type { AttributeSettings, Settings } from "./schema.ts";

export interface Figures {
  traits: Json;
  attributes: JsonObject;
  audiences: string[];
}

/** The configured attributes and audiences. */
export interface Definitions {
  /** What has to be computed from events. No two share a hash. */
  measures: Measure[];
  attributeNames: string[];
  audienceNames: string[];
  /** `results` holds each measure's result by its hash. */
  evaluate(results: Map<string, Json>): Figures;
}

interface ProfileScope {
  results: Map<string, Json>;
  /** So that a value which others use is computed once. */
  values: Map<string, Json>;
}

export function compileDefinitions(settings: Settings, calendar: Calendar): Definitions {
  const measures = new Map([[TRAITS.hash, TRAITS]]);
  const traits = resultOf(TRAITS);
  const compiled = new Map<string, Compiled<ProfileScope>>([["traits", { type: "map", run: traits }]]);
  const unfinished: string[] = [];

  const compileAttribute = (name: string, attribute: AttributeSettings): Compiled<ProfileScope> => {
    if (attribute.value !== undefined) return compileValue(name, attribute.value, attribute, names);
    const { measure, shape } = compileMeasure(["attributes", name], attribute, calendar);
    measures.set(measure.hash, measure);
    return { ...shape, run: resultOf(measure) };
  };

  const attributeSettings = new Map(Object.entries(settings.attributes));
  const names: Names<ProfileScope> = {
    all: ["traits", ...attributeSettings.keys()],
    get(name) {
      const attribute = attributeSettings.get(name);
      if (!attribute || compiled.has(name)) return compiled.get(name);
      if (unfinished.includes(name)) {
        const cycle = [...unfinished.slice(unfinished.indexOf(name)), name].join(" → ");
        throw new UserError(`these attributes depend on each other in a cycle: ${cycle}.`);
      }
      unfinished.push(name);
      compiled.set(
        name,
        at(["attributes", name], () => compileAttribute(name, attribute)),
      );
      unfinished.pop();
      return compiled.get(name);
    },
  };

  const attributes = [...attributeSettings.keys()].map((name) => {
    checkAttributeName(name);
    return { name, run: asOutput(names.get(name) as Compiled<ProfileScope>).run };
  });
  const audiences = Object.entries(settings.audiences).map(([name, condition]) => ({
    name,
    holds: at(["audiences", name], () => compileCondition(condition, names)),
  }));

  return {
    measures: [...measures.values()],
    attributeNames: attributes.map(({ name }) => name),
    audienceNames: audiences.map(({ name }) => name),
    evaluate(results) {
      const scope: ProfileScope = { results, values: new Map() };
      return {
        traits: traits(scope),
        attributes: Object.fromEntries(attributes.map(({ name, run }) => [name, run(scope)])),
        audiences: audiences.filter(({ holds }) => holds(scope)).map(({ name }) => name),
      };
    },
  };
}

function resultOf({ hash }: Measure): (scope: ProfileScope) => Json {
  return ({ results }) => results.get(hash) ?? null;
}

function compileValue(
  name: string,
  source: string,
  attribute: AttributeSettings,
  names: Names<ProfileScope>,
): Compiled<ProfileScope> {
  const stray = Object.keys(attribute).find((key) => key !== "value");
  if (stray) {
    throw new ConfigProblem(
      ["attributes", name, stray],
      `a "value" does not take the option ${quote(stray)}.`,
    );
  }
  const value = at(["attributes", name, "value"], () => compileExpression(source, names));
  return {
    ...value,
    run(scope) {
      if (!scope.values.has(name)) scope.values.set(name, value.run(scope));
      return scope.values.get(name) ?? null;
    },
  };
}

function checkAttributeName(name: string): void {
  const path = ["attributes", name];
  if (!/^[A-Za-z_]\w*$/.test(name)) {
    throw new ConfigProblem(
      path,
      "expressions use an attribute's name, so it is letters, digits and _, with no digit first.",
    );
  }
  if (["traits", "true", "false", "null", "in"].includes(name)) {
    throw new ConfigProblem(
      path,
      `${quote(name)} already has a meaning in expressions. Choose another name.`,
    );
  }
}
