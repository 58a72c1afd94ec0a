import type { Aggregate } from "../aggregates/aggregate.ts";
import type { Calendar } from "../calendar.ts";
import { quote, UserError } from "../errors.ts";
import type { Event } from "../event.ts";
import { checkType } from "../expression/checks.ts";
import { compileExpression } from "../expression/compile.ts";
import { asOutput, type Compiled, type Names, type Shape, type ValueType } from "../expression/compiled.ts";
import { type EventScope, eventNames } from "../expression/event-names.ts";
import { usedAsNumber } from "../expression/sums.ts";
import { type Json, valueKey } from "../json.ts";
import { latestOf, type Measure, shortHash } from "../measure.ts";
import { type NameSet, nameSetOf, unionOf } from "../name-set.ts";
import type { Retention } from "../retention.ts";
import { itemSortKey, type SortKey } from "../sort-key.ts";
import { ALWAYS, parseWindow } from "../window.ts";
import { AGGREGATE_OPTIONS, type AggregateOptions, COMMON_OPTIONS } from "./aggregate-options.ts";
import { eventFilter, type Filter, nameFilter, whereFilter } from "./event-filter.ts";
import { at, ConfigProblem, type Path } from "./problem.ts";
import type { AttributeSettings } from "./schema.ts";

/** Raise it when a summary's layout or meaning changes: every rollup is then made again. */
const SUMMARY_VERSION = 1;

/**
 * The most input that one event's items can give a measure. It is eight times the largest event, so only an `of` that
 * copies a field of the event into each item can reach it.
 */
const MAX_INPUT_CHARACTERS = 4 * 2 ** 20;

/** Compiles an aggregating attribute, and says what its result looks like. */
export function compileMeasure(
  path: Path,
  settings: AttributeSettings,
  { calendar, retention, isOfEntity }: { calendar: Calendar; retention: Retention; isOfEntity: boolean },
): { measure: Measure; shape: Shape } {
  const options = checkedOptions(path, settings);
  const plainNames = eventNames(calendar, { withKey: isOfEntity });
  const inputNames = eventNames(calendar, { withItem: settings.each !== undefined, withKey: isOfEntity });
  const expression = (
    key: "each" | "of" | "by" | "once_per",
    names: Names<EventScope>,
    allowed: ValueType[],
  ): Compiled<EventScope> | undefined =>
    at([...path, key], () => {
      const source = settings[key];
      if (source === undefined) return undefined;
      const compiled = compileExpression(source, names);
      checkType(compiled, allowed, source);
      return compiled;
    });

  const written = expression("of", inputNames, options.numbers ? ["number", "time", "text"] : ["any"]);
  const of = written && options.numbers ? usedAsNumber(written) : written;
  // A result that is a single time stays a time for other expressions. Times inside a list become text here.
  const by = expression("by", inputNames, ["any"]);
  const value = of && (options.gives === "list" && !by ? asOutput(of) : of).run;
  const key = by && asOutput(by).run;
  const input = key && value ? (scope: EventScope): Json => [key(scope), value(scope)] : value;
  const aggregate = options.make(settings);
  const { window } = settings;
  // A rollup keeps the single inputs of a measure that has a window, so an erasure can take a person's out of an entity's.
  const noWindow = isOfEntity ? ALWAYS : undefined;

  const measure: Measure = {
    hash: shortHash([SUMMARY_VERSION, settings, calendar.zone, calendar.weekStarts, retention.lengthMs]),
    aggregate,
    names: namesOf(settings),
    since: settings.since === undefined ? undefined : latestOf([settings.since].flat()),
    window: retention.limit(
      window === undefined ? noWindow : at([...path, "window"], () => parseWindow(window, calendar)),
    ),
    claims: settings.once_per !== undefined,
    match: matcher({
      aggregate,
      isNamed: nameFilter(settings.event),
      where: whereFilter(path, settings.where, inputNames),
      each: expression("each", plainNames, ["list"])?.run,
      input: settings.steps ? stepsDone(path, settings.steps, plainNames) : input,
      oncePer: expression("once_per", plainNames, ["any"])?.run,
    }),
  };
  const shapes: Record<AggregateOptions["gives"], Shape> = {
    number: { type: "number" },
    numberOrTime: { type: of?.type === "time" ? "time" : "number" },
    input: { type: of?.type ?? "any", texts: of?.texts },
    list: { type: "list" },
  };
  return { measure, shape: shapes[options.gives] };
}

/**
 * The names of the events that can affect the attribute. With `once_per`, that includes an event that matches no step
 * of a funnel, since it can take the place of one that does.
 */
function namesOf({ event, steps, once_per }: AttributeSettings): NameSet {
  if (event !== undefined || !steps || once_per) return nameSetOf(event);
  return unionOf(steps.map((step) => nameSetOf(step.event)));
}

function checkedOptions(path: Path, settings: AttributeSettings): AggregateOptions {
  const name = settings.aggregate;
  if (name === undefined)
    throw new UserError('an attribute needs an "aggregate", such as count, or a "value".');
  const options = AGGREGATE_OPTIONS[name];
  const missing = options.needs.find((key) => settings[key] === undefined);
  if (missing) throw new UserError(`${name} needs the option ${quote(missing)}.`);
  const allowed: string[] = [...COMMON_OPTIONS, ...options.needs, ...options.takes];
  const stray = Object.keys(settings).find((key) => !allowed.includes(key));
  if (stray) throw new ConfigProblem([...path, stray], `${name} does not take the option ${quote(stray)}.`);
  return options;
}

interface Matching {
  aggregate: Aggregate;
  isNamed(name: string): boolean;
  where: Filter | undefined;
  each: ((scope: EventScope) => Json) | undefined;
  input: ((scope: EventScope) => Json) | undefined;
  oncePer: ((scope: EventScope) => Json) | undefined;
}

function matcher({ aggregate, isNamed, where, each, input, oncePer }: Matching): Measure["match"] {
  const inputOf = input ?? ((): Json => true);
  const lift = (value: Json, place: SortKey): unknown =>
    value === null ? undefined : aggregate.lift(value, place);

  /** Undefined if no item passes `where`. */
  const summariesOfItems = (event: Event, order: SortKey): unknown[] | undefined => {
    const items = each?.({ event });
    let summaries: unknown[] | undefined = where ? undefined : [];
    let characters = 0;
    for (const [index, item] of Array.isArray(items) ? items.entries() : []) {
      if (characters > MAX_INPUT_CHARACTERS) break;
      if (where && !where({ event, item })) continue;
      const value = inputOf({ event, item });
      characters += (typeof value === "string" ? value : JSON.stringify(value)).length;
      const summary = lift(value, itemSortKey(order, index));
      summaries ??= [];
      if (summary !== undefined) summaries.push(summary);
    }
    return summaries;
  };

  return (event, order) => {
    if (!isNamed(event.event)) return undefined;
    const scope = { event };
    let summary: unknown;
    if (each) {
      const summaries = summariesOfItems(event, order);
      if (!summaries) return undefined;
      summary = summaries.length > 1 ? aggregate.merge(summaries) : summaries[0];
    } else {
      if (where && !where(scope)) return undefined;
      summary = lift(inputOf(scope), order);
    }
    const once = oncePer ? oncePer(scope) : null;
    if (once === null) return summary === undefined ? undefined : { order, summary, claim: undefined };
    return { order, summary: summary ?? aggregate.merge([]), claim: valueKey(once) };
  };
}

/** A funnel's input: the steps that an event matches. */
function stepsDone(
  path: Path,
  steps: NonNullable<AttributeSettings["steps"]>,
  names: Names<EventScope>,
): (scope: EventScope) => Json {
  const filters = steps.map((step, place) => eventFilter([...path, "steps", place], step, names));
  const places = [...filters.keys()];
  return (scope) => {
    const done = places.filter((place) => filters[place]?.(scope));
    return done.length > 0 ? done : null;
  };
}
