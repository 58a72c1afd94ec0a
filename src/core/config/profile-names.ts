import { NONE } from "../../util/groups.ts";
import type { Calendar } from "../calendar.ts";
import type { Statement } from "../consent/statements.ts";
import type { EntityFacts, EntityFigures, EntityRead, EntityType } from "../entities/entity.ts";
import { quote, UserError } from "../errors.ts";
import { compileCondition, compileExpression, conjunctsOf } from "../expression/compile.ts";
import type { Compiled, Names, Shape } from "../expression/compiled.ts";
import type { Json } from "../json.ts";
import { LATEST_IMPORT, type Measure, type Measured, namesReadBy, shortHash } from "../measure.ts";
import type { Retention } from "../retention.ts";
import { NEVER } from "../window.ts";
import { entityName } from "./entity-names.ts";
import { compileMeasure } from "./measures.ts";
import { at, ConfigProblem, type Path } from "./problem.ts";
import type { AttributeSettings, Settings } from "./schema.ts";

export interface Subject {
  profileId: string;
  now: number;
  resultOf(measure: Measure): Measured;
  /** The consent statements that count for the profile, besides those of its own events. */
  statements?: Statement[] | undefined;
  /** Set if the subject is an entity. */
  entity?: (() => EntityFacts | undefined) | undefined;
  /** The figures of a person's entity. Undefined if it has none. */
  entityOf?: ((type: string, key: string) => EntityFigures | undefined) | undefined;
}

export interface ProfileScope {
  subject: Subject;
  /** The earliest time at which something that has been read in this scope can change. */
  changesAt: number;
  /** The results of `value` attributes and audiences, so that each is computed once however many others use it. */
  values: Map<object, [value: Json, changesAt: number]>;
}

/** What an expression depends on. */
export interface Dependencies {
  /** A hash that changes with the expression, and with any definition that it uses. */
  meaning: string;
  measures: Measure[];
  entityReads: EntityRead[];
  /** The attributes that it names, and that hide an audience or a built-in name. */
  hidden: string[];
}

export type Named = Compiled<ProfileScope> & Omit<Dependencies, "hidden">;

export function scopeOf(subject: Subject): ProfileScope {
  return { subject, changesAt: NEVER, values: new Map() };
}

/** What sets the names of people, or of one entity type, apart. */
export interface Context {
  /** Where its attributes and audiences are in the configuration. */
  path: Path;
  calendar: Calendar;
  retention: Retention;
  /** Set for an entity type. */
  entity?: { name: string; edition: string };
  traits: Named;
  /** The other names that need no definition. */
  builtIn: Map<string, Named>;
  /** The types whose figures its expressions may read. */
  entityTypes: EntityType[];
}

/** The names that values, audiences and policies use, each compiled when it is first met. */
export class ProfileNames {
  readonly measures: Map<string, Measure>;
  readonly #attributes: Map<string, AttributeSettings>;
  readonly #audiences: Map<string, string>;
  readonly #context: Context;
  /** By section and name. */
  readonly #compiled = new Map<string, Named>();
  readonly #unfinished: string[] = [];

  constructor({ attributes, audiences }: Pick<Settings, "attributes" | "audiences">, context: Context) {
    const { traits, builtIn, entityTypes, retention } = context;
    this.#attributes = new Map(Object.entries(attributes));
    this.#audiences = new Map(Object.entries(audiences));
    this.#context = context;
    const always = [
      ...[traits, ...builtIn.values()].flatMap(({ measures }) => measures),
      ...(retention.lengthMs === undefined ? [] : [LATEST_IMPORT]),
      ...entityTypes.map(({ latestKey }) => latestKey),
    ];
    this.measures = new Map(always.map((measure) => [measure.hash, measure]));
  }

  attribute(name: string): Named {
    const attribute = this.#attributes.get(name) as AttributeSettings;
    return this.#once("attributes", name, () =>
      attribute.value === undefined
        ? this.#aggregating(name, attribute)
        : this.#value(name, attribute.value, attribute),
    );
  }

  audience(name: string): Named {
    return this.#once("audiences", name, () => this.condition(this.#audiences.get(name) as string));
  }

  condition(source: string): Named & Dependencies {
    const [, dependencies] = this.compile(source, (names) => compileCondition(source, names));
    const parts = conjunctsOf(source).map((part) => this.compile(source, (names) => part(names)));
    return { type: "boolean", ...dependencies, run: allOf(parts) };
  }

  /** `compiler` compiles `source` with the names that it is given. */
  compile<Result>(source: string, compiler: (names: Names<ProfileScope>) => Result): [Result, Dependencies] {
    const { calendar, builtIn, entityTypes, entity } = this.#context;
    const measures = new Set<Measure>();
    const meanings = [source.trim(), calendar.zone, ...(entity ? [entity.edition] : [])];
    const entityReads: EntityRead[] = [];
    const hidden: string[] = [];
    const ofEntity = (type: EntityType): Compiled<ProfileScope> => {
      measures.add(type.latestKey);
      meanings.push(type.latestKey.hash);
      return entityName(type, {
        keyIn: (scope) => entityKeyIn(scope, type),
        figuresIn(scope) {
          const key = entityKeyIn(scope, type);
          return key === null ? undefined : scope.subject.entityOf?.(type.name, key);
        },
        onRead(read, meaning) {
          entityReads.push(read);
          meanings.push(meaning);
        },
      });
    };
    const result = compiler({
      all: [
        "traits",
        ...builtIn.keys(),
        ...this.#attributes.keys(),
        ...this.#audiences.keys(),
        ...entityTypes.map(({ name }) => name),
      ],
      get: (name) => {
        const type = entityTypes.find((each) => each.name === name);
        if (type) return ofEntity(type);
        const named = this.#get(name);
        meanings.push(named?.meaning ?? "");
        for (const measure of named?.measures ?? NONE) measures.add(measure);
        entityReads.push(...(named?.entityReads ?? NONE).filter((read) => !entityReads.includes(read)));
        if (this.#attributes.has(name) && (builtIn.has(name) || this.#audiences.has(name))) hidden.push(name);
        return named;
      },
      profile: { calendar, idOf: ({ subject }) => subject.profileId, hasReached },
    });
    return [result, { meaning: shortHash(meanings), measures: [...measures], entityReads, hidden }];
  }

  #get(name: string): Named | undefined {
    const { traits, builtIn } = this.#context;
    if (name === "traits") return traits;
    if (this.#attributes.has(name)) return this.attribute(name);
    return builtIn.get(name) ?? (this.#audiences.has(name) ? remembered(this.audience(name)) : undefined);
  }

  #once(section: "attributes" | "audiences", name: string, compile: () => Named): Named {
    const place = `${section} ${name}`;
    const known = this.#compiled.get(place);
    if (known) return known;
    if (this.#unfinished.includes(place)) {
      const cycle = [...this.#unfinished.slice(this.#unfinished.indexOf(place)), place];
      const kinds = [...new Set(cycle.map((each) => each.split(" ")[0]))].join(" and ");
      const names = cycle.map((each) => each.replace(/^\w+ /, "")).join(" → ");
      throw new UserError(`these ${kinds} depend on each other in a cycle: ${names}.`);
    }
    this.#unfinished.push(place);
    const named = at([...this.#context.path, section, name], compile);
    this.#unfinished.pop();
    this.#compiled.set(place, named);
    return named;
  }

  #aggregating(name: string, attribute: AttributeSettings): Named {
    const { path, calendar, retention, entity } = this.#context;
    const { measure, shape } = compileMeasure([...path, "attributes", name], attribute, {
      calendar,
      retention,
      isOfEntity: entity !== undefined,
    });
    for (const needed of [measure.since ?? measure, measure]) this.measures.set(needed.hash, needed);
    return namedMeasure(measure, shape);
  }

  #value(name: string, source: string, attribute: AttributeSettings): Named {
    const path = [...this.#context.path, "attributes", name];
    const stray = Object.keys(attribute).find((key) => key !== "value");
    if (stray)
      throw new ConfigProblem([...path, stray], `a "value" does not take the option ${quote(stray)}.`);
    const [{ type, texts, run }, { meaning, measures, entityReads }] = at([...path, "value"], () =>
      this.compile(source, (names) => compileExpression(source, names)),
    );
    return remembered({ type, texts, meaning, measures, entityReads, run });
  }
}

/** The same, but computed only once in a scope. */
function remembered(named: Named): Named {
  return {
    ...named,
    run(scope) {
      const { subject, values } = scope;
      if (!values.has(named)) {
        const own = { subject, values, changesAt: NEVER };
        values.set(named, [named.run(own), own.changesAt]);
      }
      const [result, changesAt] = values.get(named) as [Json, number];
      note(scope, changesAt);
      return result;
    },
  };
}

/**
 * Joins a condition's parts with AND. One false part decides the result, so only that part needs a timer, and the
 * background can skip the events that only later parts read. So the parts that read the fewest names are tried first.
 */
function allOf(parts: [Compiled<ProfileScope>, Dependencies][]): (scope: ProfileScope) => boolean {
  const countOf = ({ measures }: Dependencies): number => {
    const names = namesReadBy(measures);
    return names === "all" ? Number.MAX_SAFE_INTEGER : names.length;
  };
  const runs = parts.toSorted((a, b) => countOf(a[1]) - countOf(b[1])).map(([{ run }]) => run);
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

export function entityKeyIn(scope: ProfileScope, { latestKey }: EntityType): string | null {
  const { value, changesAt } = scope.subject.resultOf(latestKey);
  note(scope, changesAt);
  return (value as [key: string, order: string] | null)?.[0] ?? null;
}

export function namedMeasure(measure: Measure, shape: Shape): Named {
  return {
    ...shape,
    meaning: measure.hash,
    measures: [measure],
    entityReads: NONE,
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
