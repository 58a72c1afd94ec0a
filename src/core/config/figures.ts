import { NONE } from "../../util/groups.ts";
import { qualified } from "../entities/entity.ts";
import { quote } from "../errors.ts";
import { asOutput } from "../expression/compiled.ts";
import { compileTerms, type Term } from "../expression/terms.ts";
import type { JsonObject } from "../json.ts";
import type { Definitions, Derived } from "./definitions.ts";
import { checkOnlyAudiences, checkOnlyPublic } from "./entity-names.ts";
import { ConfigProblem, type Path } from "./problem.ts";
import { type Context, entityKeyIn, ProfileNames, type ProfileScope, scopeOf } from "./profile-names.ts";
import type { Settings } from "./schema.ts";

/** Compiles the attributes and audiences of people, or of one entity type. */
export function compileFigures(
  settings: Pick<Settings, "attributes" | "audiences">,
  context: Context,
): Definitions {
  const { path, entity, entityTypes } = context;
  const consent = context.builtIn.get("consent");
  const consentMeasure = consent?.measures[0];
  // Whether an attribute is public has no bearing on its value, and must not change its measure's hash.
  const ownSettings = Object.entries(settings.attributes).map(
    ([name, { public: _, ...own }]) => [name, own] as const,
  );
  const names = new ProfileNames({ ...settings, attributes: Object.fromEntries(ownSettings) }, context);
  const attributes = ownSettings.map(([name, own]) => {
    checkAttributeName([...path, "attributes", name], name);
    const shape = names.attribute(name);
    const { measures, entityReads } = shape;
    const isPublic = settings.attributes[name]?.public ?? false;
    if (isPublic) checkOnlyPublic([...path, "attributes", name], entityReads);
    return { name, shape, measures, entityReads, settings: own, isPublic, run: asOutput(shape).run };
  });
  const termsOf = (source: string): ((scope: ProfileScope) => Term[]) =>
    names.compile(source, (known) => compileTerms(source, known))[0];
  const audiences = Object.entries(settings.audiences).map(([name, condition]) => {
    const { run, meaning, measures, entityReads } = names.audience(name);
    checkOnlyAudiences([...path, "audiences", name], "an audience", entityReads);
    return {
      name: entity ? qualified(entity.name, name) : name,
      ...{ holds: run, meaning, measures, entityReads },
      condition: condition.trim(),
      terms: termsOf(condition),
    };
  });

  return {
    measures: [...names.measures.values()],
    attributes,
    audiences,
    entityTypes,
    entityReads: [...attributes, ...audiences].flatMap(({ entityReads }) => entityReads),
    followed: audiences.flatMap(({ entityReads }) => entityReads.map(({ name }) => name)),
    consentMeasure,
    watchesConsent: audiences.some(({ measures }) => measures.some((each) => each === consentMeasure)),
    audiencesOf(subject) {
      const scope = scopeOf(subject);
      const held = audiences.filter(({ holds }) => holds(scope)).map(({ name }) => name);
      return { audiences: held, records: NONE, changesAt: scope.changesAt };
    },
    explain(subject, wanted) {
      const scope = scopeOf(subject);
      return audiences
        .filter(({ name }) => wanted?.includes(name) ?? true)
        .map(({ name, holds, condition, terms }) => ({
          name,
          member: holds(scope) === true,
          condition,
          terms: terms(scope),
        }));
    },
    figuresOf(subject) {
      const scope = scopeOf(subject);
      const keys = entityTypes.map((type) => [type.name, entityKeyIn(scope, type)]);
      return {
        traits: context.traits.run(scope) as JsonObject,
        attributes: Object.fromEntries(attributes.map(({ name, run }) => [name, run(scope)])),
        consent: (consent?.run(scope) ?? {}) as JsonObject,
        ...(keys.length > 0 && { entities: Object.fromEntries(keys.filter(([, key]) => key !== null)) }),
      };
    },
    condition(source) {
      const { run, meaning, measures, entityReads, hidden } = names.condition(source);
      const terms = termsOf(source);
      const evaluate = evaluator((scope) => run(scope) === true);
      return {
        meaning,
        measures,
        entityReads,
        hidden,
        evaluate,
        explain: (subject) => terms(scopeOf(subject)),
      };
    },
    derive(compiler) {
      const [run, dependencies] = names.compile("", compiler);
      return { ...dependencies, evaluate: evaluator(run) };
    },
  };
}

function evaluator<Value>(run: (scope: ProfileScope) => Value): Derived<Value>["evaluate"] {
  return (subject) => {
    const scope = scopeOf(subject);
    const value = run(scope);
    return { value, changesAt: scope.changesAt };
  };
}

function checkAttributeName(path: Path, name: string): void {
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
