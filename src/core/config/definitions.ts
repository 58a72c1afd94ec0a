import { NONE } from "../../util/groups.ts";
import type { Calendar } from "../calendar.ts";
import type { ConsentRules } from "../consent/statements.ts";
import { quote } from "../errors.ts";
import { asOutput, type Names, type Shape } from "../expression/compiled.ts";
import { compileTerms, type Term } from "../expression/terms.ts";
import type { Json, JsonObject } from "../json.ts";
import type { Measure } from "../measure.ts";
import type { RecordMark } from "../sync.ts";
import { ConfigProblem } from "./problem.ts";
import {
  type Dependencies,
  ProfileNames,
  type ProfileScope,
  type Subject,
  scopeOf,
} from "./profile-names.ts";
import type { AttributeSettings, Settings } from "./schema.ts";

export type { Subject };

export interface Figures {
  traits: JsonObject;
  attributes: JsonObject;
  /** True or false, for each purpose that has a statement. */
  consent: JsonObject;
  audiences: string[];
}

export interface Membership {
  audiences: string[];
  /** What the profile gives the syncs. */
  records: RecordMark[];
  /** Unless a new event or consent statement arrives, none of that changes before this time. */
  changesAt: number;
}

export interface AudienceVerdict {
  name: string;
  member: boolean;
  condition: string;
  terms: Term[];
}

/** Something that is computed from a profile's attributes, traits, consent and audiences. */
export interface Derived<Value = Json> extends Dependencies {
  evaluate(subject: Subject): { value: Value; changesAt: number };
}

export interface Condition extends Derived<boolean> {
  explain(subject: Subject): Term[];
}

/** The configured attributes and audiences. */
export interface Definitions {
  /** What has to be computed from events. No two share a hash. */
  measures: Measure[];
  attributes: {
    name: string;
    shape: Shape;
    measures: Measure[];
    settings: AttributeSettings;
    isPublic: boolean;
  }[];
  audiences: (Omit<Dependencies, "hidden"> & { name: string; condition: string })[];
  consent: ConsentRules;
  /** Whether a consent statement can change a membership. */
  watchesConsent: boolean;
  figuresOf(subject: Subject): Omit<Figures, "audiences">;
  /** By default it explains every audience. */
  explain(subject: Subject, audiences?: string[]): AudienceVerdict[];
  audiencesOf(subject: Subject): Membership;
  /** Compiles a condition over the names that an audience may use. Throws `UserError`. */
  condition(source: string): Condition;
  /** Compiles anything else over those names. */
  derive(compiler: (names: Names<ProfileScope>) => (scope: ProfileScope) => Json): Derived;
}

export function compileDefinitions(
  settings: Settings,
  calendar: Calendar,
  consent: ConsentRules,
): Definitions {
  // Whether an attribute is public has no bearing on its value, and must not change its measure's hash.
  const ownSettings = Object.entries(settings.attributes).map(
    ([name, { public: _, ...own }]) => [name, own] as const,
  );
  const names = new ProfileNames(
    { ...settings, attributes: Object.fromEntries(ownSettings) },
    calendar,
    consent,
  );
  const attributes = ownSettings.map(([name, own]) => {
    checkAttributeName(name);
    const shape = names.attribute(name);
    const isPublic = settings.attributes[name]?.public ?? false;
    return { name, shape, measures: shape.measures, settings: own, isPublic, run: asOutput(shape).run };
  });
  const termsOf = (source: string): ((scope: ProfileScope) => Term[]) =>
    names.compile(source, (known) => compileTerms(source, known))[0];
  const audiences = Object.entries(settings.audiences).map(([name, condition]) => {
    const { run, meaning, measures } = names.audience(name);
    return { name, holds: run, meaning, measures, condition: condition.trim(), terms: termsOf(condition) };
  });

  return {
    measures: [...names.measures.values()],
    attributes,
    audiences,
    consent,
    watchesConsent: audiences.some(({ measures }) => measures.includes(consent.measure)),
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
      return {
        traits: names.traits.run(scope) as JsonObject,
        attributes: Object.fromEntries(attributes.map(({ name, run }) => [name, run(scope)])),
        consent: names.consent.run(scope) as JsonObject,
      };
    },
    condition(source) {
      const { run, meaning, measures, hidden } = names.condition(source);
      const terms = termsOf(source);
      const evaluate = evaluator((scope) => run(scope) === true);
      return { meaning, measures, hidden, evaluate, explain: (subject) => terms(scopeOf(subject)) };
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
