import { Calendar } from "../calendar.ts";
import {
  type EntityFigures,
  type EntityRead,
  type EntityType,
  qualified,
  shortNameOf,
} from "../entities/entity.ts";
import { Budget } from "../expression/budget.ts";
import { compileExpression } from "../expression/compile.ts";
import { asOutput } from "../expression/compiled.ts";
import type { JsonObject } from "../json.ts";
import type { Measure } from "../measure.ts";
import { Retention } from "../retention.ts";
import { consentRulesOf } from "./config.ts";
import { compileDefinitions, type Definitions, type Derived, type Subject } from "./definitions.ts";
import { withBudget } from "./drafts.ts";
import type { Dependencies } from "./profile-names.ts";
import { readSettings } from "./schema.ts";

/** What the expressions of a question may spend on one profile. This many steps take under a tenth of a second. */
const PROFILE_STEPS = 2_000_000;

/** Definitions that are compiled for one request, and as much of them as that request reads. */
export interface View {
  /** Those of people, or those of `entityType`. */
  definitions: Definitions;
  /** Set if the view is of entities. */
  entityType?: EntityType | undefined;
  retention: Retention;
  measures: Measure[];
  /** What the request reads of each person's entities. */
  entityReads: EntityRead[];
  /** The reader refills it for each profile. */
  budget: Budget;
}

export interface EntityView extends View {
  entityType: EntityType;
}

/** As much of an entity as some expressions about people read. */
export interface Excerpt extends EntityView {
  figuresOf(subject: Subject): EntityFigures;
}

/**
 * A view of people. `expressions` will be compiled over it. They are needed now, because they say how to spell a
 * purpose of consent.
 */
export function viewOf(plain: unknown, expressions: string[] = []): View {
  const settings = readSettings(plain);
  const calendar = new Calendar(settings.timezone, settings.week_starts);
  const budget = new Budget(PROFILE_STEPS);
  const compiled = compileDefinitions(settings, calendar, consentRulesOf(settings, expressions));
  const entityTypes = compiled.entityTypes.map((type) => ({
    ...type,
    definitions: withBudget(type.definitions, budget),
  }));
  return {
    definitions: withBudget({ ...compiled, entityTypes }, budget),
    retention: new Retention(settings.retention),
    measures: compiled.measures,
    entityReads: compiled.entityReads,
    budget,
  };
}

/** `entityType` is one of the view's own. */
export function viewOfEntities({ retention, budget }: View, entityType: EntityType): EntityView {
  const { definitions } = entityType;
  return { definitions, entityType, retention, measures: definitions.measures, entityReads: [], budget };
}

/** The view with only what these read, and the measures that those take their `since` from. */
export function narrowed<Wide extends View>(
  view: Wide,
  readers: Pick<Dependencies, "measures" | "entityReads">[],
): Wide {
  // An entity with no events exists only if it has traits, so those are always read.
  const read = readers.flatMap(({ measures }) => measures).concat(view.entityType?.traits ?? []);
  const hashes = new Set(read.flatMap(({ hash, since }) => [hash, since?.hash]));
  return {
    ...view,
    measures: view.measures.filter(({ hash }) => hashes.has(hash)),
    entityReads: readers.flatMap(({ entityReads }) => entityReads),
  };
}

/** One for each type that `reads` names. */
export function excerptsOf(people: View, reads: EntityRead[]): Excerpt[] {
  return people.definitions.entityTypes
    .filter(({ name }) => reads.some(({ type }) => type === name))
    .map((type) => excerptOf(viewOfEntities(people, type), reads));
}

function excerptOf(view: EntityView, reads: EntityRead[]): Excerpt {
  const { definitions, entityType } = view;
  const isRead = (name: string): boolean =>
    reads.some((read) => read.name === qualified(entityType.name, name));
  const derived = (name: string): Derived =>
    definitions.derive((names) => asOutput(compileExpression(name, names)).run);
  const traits = isRead("traits") ? derived("traits") : undefined;
  const attributes = definitions.attributes
    .filter(({ name }) => isRead(name))
    .map(({ name }) => ({ name, ...derived(name) }));
  const audiences = definitions.audiences
    .filter(({ name }) => isRead(shortNameOf(name)))
    .map(({ name, condition }) => ({ name: shortNameOf(name), ...definitions.condition(condition) }));
  return {
    ...narrowed(view, [...attributes, ...audiences]),
    figuresOf: (subject) => ({
      traits: (traits?.evaluate(subject).value ?? {}) as JsonObject,
      attributes: Object.fromEntries(attributes.map(({ name, evaluate }) => [name, evaluate(subject).value])),
      audiences: audiences.filter(({ evaluate }) => evaluate(subject).value).map(({ name }) => name),
    }),
  };
}
