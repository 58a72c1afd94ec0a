import type { Calendar } from "../calendar.ts";
import { quote, UserError } from "../errors.ts";
import { compileCondition, compileExpression } from "../expression/compile.ts";
import { asOutput, type Compiled, type Names, type Shape } from "../expression/compiled.ts";
import { termsOf } from "../expression/terms.ts";
import type { Json, JsonObject } from "../json.ts";
import { IMPORTS, type Measure, shortHash, TRAITS } from "../measure.ts";
import type { NameBits } from "../name-bits.ts";
import { Retention } from "../retention.ts";
import { NEVER } from "../window.ts";
import { compileMeasure } from "./measures.ts";
import { at, ConfigProblem } from "./problem.ts";
import type { AttributeSettings, Settings } from "./schema.ts";

export interface Figures {
  traits: Json;
  attributes: JsonObject;
  audiences: string[];
}

/** What could change a profile's audiences. It covers only what their conditions got as far as reading. */
export interface Outlook {
  watched: NameBits;
  /** With no new event, nothing changes before this. */
  changesAt: number;
}

export interface Measured {
  value: Json;
  changesAt: number;
}

export interface Subject {
  profileId: string;
  now: number;
  resultOf(measure: Measure): Measured;
}

export interface AudienceVerdict {
  name: string;
  member: boolean;
  condition: string;
  /** The parts that `&&` and `||` join, each with the attributes and traits that it reads. */
  terms: { expression: string; value: Json; values: JsonObject }[];
}

/** The configured attributes and audiences. */
export interface Definitions {
  /** What has to be computed from events. No two share a hash. */
  measures: Measure[];
  attributes: { name: string; shape: Shape; settings: AttributeSettings }[];
  /** `meaning` changes with the condition, or with any attribute that it uses. */
  audiences: { name: string; meaning: string }[];
  evaluate(subject: Subject): { figures: Figures; outlook: Outlook };
  explain(subject: Subject): AudienceVerdict[];
  /** The same for the audiences alone. */
  audiencesOf(subject: Subject): { audiences: string[]; outlook: Outlook };
}

interface ProfileScope {
  subject: Subject;
  outlook: Outlook;
  /** So that a value which others use is computed once. */
  values: Map<string, Json>;
}

interface Term extends Compiled<ProfileScope> {
  meaning: string;
}

export function compileDefinitions(settings: Settings, calendar: Calendar): Definitions {
  const terms = new Terms(settings, calendar);
  const traits = terms.get("traits") as Term;
  const attributes = Object.entries(settings.attributes).map(([name, own]) => {
    checkAttributeName(name);
    const shape = terms.get(name) as Term;
    return { name, shape, settings: own, run: asOutput(shape).run };
  });
  const audiences = Object.entries(settings.audiences).map(([name, condition]) => {
    const [holds, meaning] = at(["audiences", name], () => terms.compile(condition, compileCondition));
    const runOf = (source: string): Term["run"] => asOutput(terms.compile(source, compileExpression)[0]).run;
    const parts = termsOf(condition, Object.keys(settings.attributes)).map(({ expression, reads }) => ({
      expression,
      run: runOf(expression),
      reads: reads.map((read) => [read, runOf(read)] as const),
    }));
    return { name, holds, meaning, condition: condition.trim(), parts };
  });

  const begin = (subject: Subject): { scope: ProfileScope; audiences: string[]; outlook: Outlook } => {
    const scope = { subject, outlook: { watched: 0, changesAt: NEVER }, values: new Map() };
    const held = audiences.filter(({ holds }) => holds(scope)).map(({ name }) => name);
    return { scope, audiences: held, outlook: { ...scope.outlook } };
  };
  return {
    measures: [...terms.measures.values()],
    attributes,
    audiences,
    audiencesOf: begin,
    explain(subject) {
      const { scope, audiences: held } = begin(subject);
      return audiences.map(({ name, condition, parts }) => ({
        name,
        member: held.includes(name),
        condition,
        terms: parts.map(({ expression, run, reads }) => ({
          expression,
          value: run(scope),
          values: Object.fromEntries(reads.map(([read, runRead]) => [read, runRead(scope)])),
        })),
      }));
    },
    evaluate(subject) {
      const { scope, audiences: held, outlook } = begin(subject);
      const values = Object.fromEntries(attributes.map(({ name, run }) => [name, run(scope)]));
      return { figures: { traits: traits.run(scope), attributes: values, audiences: held }, outlook };
    },
  };
}

/** The names that values and audiences use, each compiled when it is first met. */
class Terms {
  readonly measures = new Map([TRAITS, IMPORTS].map((measure) => [measure.hash, measure]));
  readonly #settings: Map<string, AttributeSettings>;
  readonly #calendar: Calendar;
  readonly #retention: Retention;
  readonly #compiled = new Map<string, Term>([["traits", termOf(TRAITS, { type: "map" })]]);
  readonly #unfinished: string[] = [];

  constructor({ attributes, retention }: Settings, calendar: Calendar) {
    this.#settings = new Map(Object.entries(attributes));
    this.#retention = new Retention(retention);
    this.#calendar = calendar;
  }

  get(name: string): Term | undefined {
    const attribute = this.#settings.get(name);
    if (!attribute || this.#compiled.has(name)) return this.#compiled.get(name);
    if (this.#unfinished.includes(name)) {
      const cycle = [...this.#unfinished.slice(this.#unfinished.indexOf(name)), name].join(" → ");
      throw new UserError(`these attributes depend on each other in a cycle: ${cycle}.`);
    }
    this.#unfinished.push(name);
    const term = at(["attributes", name], () =>
      attribute.value === undefined
        ? this.#aggregating(name, attribute)
        : this.#value(name, attribute.value, attribute),
    );
    this.#unfinished.pop();
    this.#compiled.set(name, term);
    return term;
  }

  /** Also gives the expression's meaning. */
  compile<Result>(
    source: string,
    compiler: (source: string, names: Names<ProfileScope>) => Result,
  ): [Result, string] {
    const meanings = [source.trim(), this.#calendar.zone];
    const result = compiler(source, {
      all: ["traits", ...this.#settings.keys()],
      get: (name) => {
        const term = this.get(name);
        meanings.push(term?.meaning ?? "");
        return term;
      },
      profile: { calendar: this.#calendar, idOf: ({ subject }) => subject.profileId, hasReached },
    });
    return [result, shortHash(meanings)];
  }

  #aggregating(name: string, attribute: AttributeSettings): Term {
    const { measure, shape } = compileMeasure(
      ["attributes", name],
      attribute,
      this.#calendar,
      this.#retention,
    );
    for (const needed of [measure.since ?? measure, measure]) this.measures.set(needed.hash, needed);
    return termOf(measure, shape);
  }

  #value(name: string, source: string, attribute: AttributeSettings): Term {
    const stray = Object.keys(attribute).find((key) => key !== "value");
    if (stray)
      throw new ConfigProblem(
        ["attributes", name, stray],
        `a "value" does not take the option ${quote(stray)}.`,
      );
    const [value, meaning] = at(["attributes", name, "value"], () => this.compile(source, compileExpression));
    return {
      ...value,
      meaning,
      run(scope) {
        if (!scope.values.has(name)) scope.values.set(name, value.run(scope));
        return scope.values.get(name) ?? null;
      },
    };
  }
}

function termOf(measure: Measure, shape: Shape): Term {
  return {
    ...shape,
    meaning: measure.hash,
    run({ subject, outlook }) {
      const { value, changesAt } = subject.resultOf(measure);
      outlook.watched |= measure.names | (measure.since?.names ?? 0);
      outlook.changesAt = Math.min(outlook.changesAt, changesAt);
      return value;
    },
  };
}

function hasReached({ subject, outlook }: ProfileScope, time: number): boolean {
  if (time > subject.now) outlook.changesAt = Math.min(outlook.changesAt, time);
  return time <= subject.now;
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
