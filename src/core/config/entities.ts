import { last } from "../aggregates/list.ts";
import { type Setting, traits } from "../aggregates/traits.ts";
import type { Calendar } from "../calendar.ts";
import { compileEdition, keyRuleOf } from "../entities/edition.ts";
import { type EntityType, qualified } from "../entities/entity.ts";
import { tagOf } from "../entities/ids.ts";
import { quote } from "../errors.ts";
import type { Event } from "../event.ts";
import { eventNames } from "../expression/event-names.ts";
import { junkFilter } from "../identity/junk.ts";
import { type Measure, shortHash } from "../measure.ts";
import { Retention } from "../retention.ts";
import { timeOf } from "../sort-key.ts";
import { compileFigures } from "./figures.ts";
import { at, ConfigProblem } from "./problem.ts";
import { type Named, namedMeasure, type Subject } from "./profile-names.ts";
import type { EntitySettings, Settings } from "./schema.ts";

/** Expressions about a person already have a use for these, besides the names of an event's fields. */
const TAKEN_NAMES = ["consent", "identifiers", "profile_id", "payload", "true", "false", "null", "in"];
/** Anyone can send an entity traits, and all of them must fit in one row of any store. */
const MAX_TRAIT_BYTES = 4096;

export function compileEntityTypes(settings: Settings, calendar: Calendar): EntityType[] {
  return Object.entries(settings.entities).map(([name, own]) => {
    checkTypeName(name, settings, calendar);
    return compileEntityType(name, own, settings, calendar);
  });
}

function compileEntityType(
  name: string,
  own: EntitySettings,
  settings: Settings,
  calendar: Calendar,
): EntityType {
  const path = ["entities", name];
  const retention = new Retention(settings.retention);
  const edition = at([...path, "key"], () => compileEdition(keyRuleOf(name, own.key, calendar.zone)));
  const { ignore } = settings.identity;
  const clean = junkFilter([], ignore);
  const counts = (key: string): boolean => clean(key) !== undefined;
  const keysOf = (event: Event): string[] => edition.keysOf(event).filter(counts);
  for (const section of ["attributes", "audiences"] as const)
    if ("key" in own[section])
      throw new ConfigProblem(
        [...path, section, "key"],
        '"key" is the entity\'s own key. Choose another name.',
      );

  const hidden = Object.keys(own.audiences).find(
    (each) => each === "traits" || Object.hasOwn(own.attributes, each),
  );
  if (hidden)
    throw new ConfigProblem(
      [...path, "audiences", hidden],
      `${quote(qualified(name, hidden))} would have two meanings. Choose another name for the audience.`,
    );

  const ofTraits = traitsMeasure([own.traits_from ?? []].flat());
  const key: Named = {
    ...{ type: "text", meaning: "key", measures: [], entityReads: [] },
    run: ({ subject }) => subject.entity?.()?.key ?? null,
  };
  const definitions = compileFigures(own, {
    path,
    calendar,
    retention,
    entity: { name, edition: edition.id },
    traits: {
      ...namedMeasure(ofTraits, { type: "map" }),
      run: ({ subject }) => traits.result(traitsOf(subject, ofTraits)),
    },
    builtIn: new Map([["key", key]]),
    entityTypes: [],
  });
  const latestKey: Measure = {
    hash: shortHash(["entity", edition.id, ignore.toSorted(), retention.lengthMs]),
    aggregate: last,
    names: "all",
    window: retention.limit(undefined),
    match(event, order) {
      const [first] = keysOf(event);
      return first === undefined ? undefined : { order, summary: last.lift([first, order], order) };
    },
  };
  return { name, tag: tagOf(name), edition, definitions, traits: ofTraits, latestKey, keysOf, counts };
}

/** An entity's traits come from its events, and from those that were kept when their events were deleted. */
export function traitsOf({ resultOf, entity }: Subject, measure: Measure): Setting[] {
  const { keptTraits = [], erasedAt = 0 } = entity?.() ?? {};
  const { summary } = resultOf(measure);
  return traits.merge([summary as Setting[], keptTraits]).filter(([, , order]) => timeOf(order) >= erasedAt);
}

function traitsMeasure(names: string[]): Measure {
  return {
    hash: shortHash(["traits", names]),
    aggregate: traits,
    names,
    match(event, order) {
      if (!names.includes(event.event)) return undefined;
      const hasTraits = event.type === "group" || event.type === "identify";
      const summary = traits.lift(hasTraits ? event.traits : event.properties, order);
      return summary && { order, summary: summary.flatMap(bounded) };
    },
  };
}

function bounded([name, value, order]: Setting): Setting[] {
  if (Buffer.byteLength(JSON.stringify([name, value])) <= MAX_TRAIT_BYTES) return [[name, value, order]];
  return Buffer.byteLength(JSON.stringify(name)) <= MAX_TRAIT_BYTES ? [[name, null, order]] : [];
}

function checkTypeName(name: string, { attributes, audiences }: Settings, calendar: Calendar): void {
  const refuse = (message: string): never => {
    throw new ConfigProblem(["entities", name], message);
  };
  if (!/^[a-z][a-z0-9_]{0,63}$/.test(name)) refuse("a type's name is lower-case letters, digits and _.");
  if ([...TAKEN_NAMES, ...eventNames(calendar).all].includes(name))
    refuse(`${quote(name)} already has a meaning in expressions. Choose another name.`);
  const rival = [...Object.keys(attributes), ...Object.keys(audiences)].find(
    (each) => each === name || each.startsWith(`${name}.`),
  );
  if (rival)
    refuse(`its name would be confused with the attribute or audience ${quote(rival)}. Rename one of them.`);
}
