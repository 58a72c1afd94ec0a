import type { Calendar } from "../calendar.ts";
import { quote, UserError } from "../errors.ts";
import { compileCondition, compileExpression, conjunctsOf } from "../expression/compile.ts";
import { asOutput, type Compiled, type Names, type Shape } from "../expression/compiled.ts";
import { termsOf } from "../expression/terms.ts";
import type { Json, JsonObject } from "../json.ts";
import { LATEST_IMPORT, type Measure, type Measured, shortHash, TRAITS } from "../measure.ts";
import { type NameSet, unionOf } from "../name-set.ts";
import { Retention } from "../retention.ts";
import { NEVER } from "../window.ts";
import { compileMeasure } from "./measures.ts";
import { at, ConfigProblem } from "./problem.ts";
import type { AttributeSettings, Settings } from "./schema.ts";

export interface Figures {
  traits: JsonObject;
  attributes: JsonObject;
  audiences: string[];
}

export interface Membership {
  audiences: string[];
  /** Unless a new event arrives, no membership changes before this time. */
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
  /**
   * `meaning` is a hash that changes with the condition, and with any attribute that the condition uses. `names` are
   * the names of the events that it reads.
   */
  audiences: { name: string; meaning: string; names: NameSet; condition: string }[];
  figuresOf(subject: Subject): Omit<Figures, "audiences">;
  explain(subject: Subject): AudienceVerdict[];
  audiencesOf(subject: Subject): Membership;
}

interface ProfileScope {
  subject: Subject;
  /** The earliest time at which something that has been read in this scope can change. */
  changesAt: number;
  /** The results of `value` attributes, so that each is computed once however many others use it. */
  values: Map<string, [value: Json, changesAt: number]>;
}

interface Term extends Compiled<ProfileScope> {
  meaning: string;
  names: NameSet;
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
    const [, meaning, names] = at(["audiences", name], () => terms.compile(condition, compileCondition));
    const holds = allOf(
      conjunctsOf(condition).map((part) => terms.compile(condition, (_, known) => part(known))),
    );
    const runOf = (source: string): Term["run"] => asOutput(terms.compile(source, compileExpression)[0]).run;
    const parts = termsOf(condition, Object.keys(settings.attributes)).map(({ expression, reads }) => ({
      expression,
      run: runOf(expression),
      reads: reads.map((read) => [read, runOf(read)] as const),
    }));
    return { name, holds, meaning, names, condition: condition.trim(), parts };
  });

  const scopeOf = (subject: Subject): ProfileScope => ({ subject, changesAt: NEVER, values: new Map() });
  return {
    measures: [...terms.measures.values()],
    attributes,
    audiences,
    audiencesOf(subject) {
      const scope = scopeOf(subject);
      const held = audiences.filter(({ holds }) => holds(scope)).map(({ name }) => name);
      return { audiences: held, changesAt: scope.changesAt };
    },
    explain(subject) {
      const scope = scopeOf(subject);
      return audiences.map(({ name, holds, condition, parts }) => ({
        name,
        member: holds(scope),
        condition,
        terms: parts.map(({ expression, run, reads }) => ({
          expression,
          value: run(scope),
          values: Object.fromEntries(reads.map(([read, runRead]) => [read, runRead(scope)])),
        })),
      }));
    },
    figuresOf(subject) {
      const scope = scopeOf(subject);
      const values = Object.fromEntries(attributes.map(({ name, run }) => [name, run(scope)]));
      return { traits: traits.run(scope) as JsonObject, attributes: values };
    },
  };
}

/** The names that values and audiences use, each compiled when it is first met. */
class Terms {
  readonly measures = new Map([[TRAITS.hash, TRAITS]]);
  readonly #settings: Map<string, AttributeSettings>;
  readonly #calendar: Calendar;
  readonly #retention: Retention;
  readonly #compiled = new Map<string, Term>([["traits", termOf(TRAITS, { type: "map" })]]);
  readonly #unfinished: string[] = [];

  constructor({ attributes, retention }: Settings, calendar: Calendar) {
    this.#settings = new Map(Object.entries(attributes));
    this.#retention = new Retention(retention);
    this.#calendar = calendar;
    if (retention !== undefined) this.measures.set(LATEST_IMPORT.hash, LATEST_IMPORT);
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

  /** Also gives the expression's meaning, and the names of the events that it reads. */
  compile<Result>(
    source: string,
    compiler: (source: string, names: Names<ProfileScope>) => Result,
  ): [Result, string, NameSet] {
    const eventNames: NameSet[] = [];
    const meanings = [source.trim(), this.#calendar.zone];
    const result = compiler(source, {
      all: ["traits", ...this.#settings.keys()],
      get: (name) => {
        const term = this.get(name);
        meanings.push(term?.meaning ?? "");
        eventNames.push(term?.names ?? []);
        return term;
      },
      profile: { calendar: this.#calendar, idOf: ({ subject }) => subject.profileId, hasReached },
    });
    return [result, shortHash(meanings), unionOf(eventNames)];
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
    const [value, meaning, names] = at(["attributes", name, "value"], () =>
      this.compile(source, compileExpression),
    );
    return {
      type: value.type,
      texts: value.texts,
      meaning,
      names,
      run(scope) {
        const { subject, values } = scope;
        if (!values.has(name)) {
          const own = { subject, values, changesAt: NEVER };
          values.set(name, [value.run(own), own.changesAt]);
        }
        const [result, changesAt] = values.get(name) as [Json, number];
        note(scope, changesAt);
        return result;
      },
    };
  }
}

/**
 * Joins a condition's parts with AND. One false part decides the result, so only that part needs a timer, and the
 * background can skip the events that only later parts read. So the parts that read the fewest names are tried first.
 */
function allOf(parts: [Compiled<ProfileScope>, string, NameSet][]): (scope: ProfileScope) => boolean {
  const countOf = (names: NameSet): number => (names === "all" ? Number.MAX_SAFE_INTEGER : names.length);
  const runs = parts.toSorted((a, b) => countOf(a[2]) - countOf(b[2])).map(([{ run }]) => run);
  return (scope) => {
    const { subject, values } = scope;
    let changesAt = NEVER;
    for (const run of runs) {
      const own = { subject, values, changesAt: NEVER };
      if (run(own) !== true) {
        note(scope, own.changesAt);
        return false;
      }
      changesAt = Math.min(changesAt, own.changesAt);
    }
    note(scope, changesAt);
    return true;
  };
}

function note(scope: ProfileScope, changesAt: number): void {
  scope.changesAt = Math.min(scope.changesAt, changesAt);
}

function termOf(measure: Measure, shape: Shape): Term {
  return {
    ...shape,
    meaning: measure.hash,
    names: unionOf([measure.names, measure.since?.names ?? []]),
    run(scope) {
      const { value, changesAt } = scope.subject.resultOf(measure);
      note(scope, changesAt);
      return value;
    },
  };
}

function hasReached(scope: ProfileScope, time: number): boolean {
  if (time > scope.subject.now) note(scope, time);
  return time <= scope.subject.now;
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
