import { aggregate, type Input, passes } from "./aggregates.ts";
import { eventScope } from "./events.ts";
import { evaluate, holds, type Scope, withName } from "./expressions.ts";
import type { AttributeConfig, Config, Event, Json, JsonObject } from "./types.ts";
import { compareText, field, valueKey } from "./values.ts";
import { inWindow } from "./windows.ts";

const MAX_TRAITS = 1000;

/**
 * The traits, attributes and audiences of a profile or entity with these events, which come oldest first. `names` has
 * an entity's `key`, or what a person can read of their entities.
 */
export function figuresOf(
  id: string,
  events: Event[],
  traits: JsonObject,
  now: number,
  config: Config,
  names: JsonObject = {},
) {
  const scope = profileScope(id, events, traits, now, config, names);
  const attributes: JsonObject = Object.fromEntries(
    Object.keys(config.attributes ?? {}).map((name) => [name, scope(name)]),
  );
  const audiences = Object.entries(config.audiences ?? {})
    .filter(([, condition]) => holds(condition, scope))
    .map(([name]) => name);
  return { traits, attributes, audiences };
}

/** A profile with no events does not exist, so it is in no audience. */
export function isMember(
  audience: string,
  id: string,
  events: Event[],
  now: number,
  config: Config,
): boolean {
  if (events.length === 0) return false;
  return holds(config.audiences[audience], profileScope(id, events, traitsOf(events), now, config));
}

function profileScope(
  id: string,
  events: Event[],
  traits: JsonObject,
  now: number,
  config: Config,
  names: JsonObject = {},
): Scope {
  const definitions = new Map(Object.entries(config.attributes ?? {}));
  const scope: Scope = (name) => {
    if (name === "traits") return traits;
    if (Object.hasOwn(names, name) || name.endsWith(".")) return field(names, name);
    if (name === "(profile)") return { id, now, zone: config.timezone ?? "UTC" };
    const attribute = definitions.get(name);
    if (!attribute) throw new Error(`No attribute is called ${name}`);
    if (attribute.value !== undefined) return evaluate(attribute.value, scope);
    return aggregate(attribute, inputsOf(attribute, events, now, config, field(names, "key")));
  };
  return scope;
}

export function traitsOf(events: Event[]): JsonObject {
  const newestFirst = new Map<string, Json>();
  for (const event of [...events].reverse()) {
    if (event.type !== "identify") continue;
    for (const key of Object.keys(event.traits).sort(compareText)) {
      if (!newestFirst.has(key)) newestFirst.set(key, field(event.traits, key));
    }
  }
  return Object.fromEntries([...newestFirst].slice(0, MAX_TRAITS).filter(([, value]) => value !== null));
}

function inputsOf(
  attribute: AttributeConfig,
  events: Event[],
  now: number,
  config: Config,
  key: Json,
): Input[] {
  const lastReset = events.findLastIndex(({ event }) => [attribute.since].flat().includes(event));
  const inputs: Input[] = [];
  const seen = new Set<string>();
  for (const [place, event] of events.entries()) {
    const scope = withName(eventScope(event, config), "key", key);
    const matching = itemScopes(attribute.each, scope)
      .map((itemScope) => ({ event, scope: itemScope }))
      .filter((input) => passes(input, attribute));
    // With no `where`, an event takes part in `once_per` even if it has no items.
    const takesPart =
      attribute.where === undefined ? passes({ event, scope }, attribute) : matching.length > 0;
    if (!takesPart) continue;
    const once = attribute.once_per === undefined ? null : evaluate(attribute.once_per, scope);
    if (once !== null) {
      if (seen.has(valueKey(once))) continue;
      seen.add(valueKey(once));
    }
    if (place > lastReset && inWindow(event.time, attribute.window, now, config)) inputs.push(...matching);
  }
  return inputs;
}

function itemScopes(each: string | undefined, scope: Scope): Scope[] {
  if (each === undefined) return [scope];
  const items = evaluate(each, scope);
  return Array.isArray(items) ? items.map((item) => withName(scope, "item", item)) : [];
}
