import type { Action } from "../action.ts";
import { Calendar } from "../calendar.ts";
import type { Event } from "../event.ts";
import { compileCondition } from "../expression/compile.ts";
import { eventNames } from "../expression/event-names.ts";
import type { IdentityRules } from "../identity/rules.ts";
import { shortHash } from "../measure.ts";
import { Retention } from "../retention.ts";
import { compileAction, warningsAbout } from "./actions.ts";
import { compileDefinitions, type Definitions } from "./definitions.ts";
import { compileIdentity } from "./identity.ts";
import type { KafkaSettings } from "./kafka-settings.ts";
import { type Caller, compileKeys } from "./keys.ts";
import { at } from "./problem.ts";
import { readSettings } from "./schema.ts";
import { compileSenders, type Senders } from "./senders.ts";
import type { StoreSettings } from "./store-settings.ts";

const KEY_READ = /\b(properties|traits)(?:\.(\w+)|\[["']([^"']+)["']\])/g;

export interface Config extends Senders {
  /** The settings that this was compiled from, so that another thread can compile them too. */
  plain: unknown;
  timezone: string;
  /** The properties that its expressions name, so that a CSV's header can be spelled to match. */
  propertyNames: string[];
  /** The traits that its expressions name, for the same purpose. */
  traitNames: string[];
  /** Who holds each API key, besides the secret key. */
  callers: Map<string, Caller>;
  retention: Retention;
  namespace: string | undefined;
  identity: IdentityRules;
  definitions: Definitions;
  actions: Action[];
  /** The event names that attributes and actions mention, and a hash of those and of the identity rules. */
  vocabulary: { names: ReadonlySet<string>; hash: string };
  store: StoreSettings;
  kafka: KafkaSettings | undefined;
  /** What is allowed but unwise, in sentences for the operator. */
  warnings: string[];
  excludes(event: Event): boolean;
}

/** Checks a configuration and compiles its expressions. Throws `ConfigProblem`. */
export function compileConfig(plain: unknown): Config {
  const settings = readSettings(plain);
  const calendar = new Calendar(settings.timezone, settings.week_starts);
  const exclude = at(["exclude"], () => compileCondition(settings.exclude ?? "false", eventNames(calendar)));
  const identity = compileIdentity(settings.identity, calendar);
  const definitions = compileDefinitions(settings, calendar);
  const actions = Object.entries(settings.actions).map(([name, own]) =>
    compileAction(name, own, definitions, calendar),
  );
  return {
    plain,
    timezone: settings.timezone,
    propertyNames: [...new Set(keysNamedIn(plain, "properties"))],
    traitNames: [...new Set(keysNamedIn(plain, "traits"))],
    ...compileSenders(settings),
    callers: compileKeys(settings),
    retention: new Retention(settings.retention),
    namespace: settings.identity.namespace,
    identity,
    definitions,
    actions,
    vocabulary: vocabularyOf(definitions, actions, identity),
    store: settings.store,
    kafka: settings.kafka,
    warnings: actions.flatMap(warningsAbout),
    excludes: (event) => exclude({ event }),
  };
}

function vocabularyOf(
  { measures }: Definitions,
  actions: Action[],
  { types, ignored }: IdentityRules,
): Config["vocabulary"] {
  const sets = [...measures, ...actions.flatMap(({ on }) => (on.type === "event" ? [on] : []))];
  const names = new Set(sets.flatMap(({ names }) => (names === "all" ? [] : names)).sort());
  return { names, hash: shortHash([[...names], types, ignored]) };
}

function keysNamedIn(setting: unknown, section: "properties" | "traits"): string[] {
  if (typeof setting === "object" && setting)
    return Object.values(setting).flatMap((inner) => keysNamedIn(inner, section));
  const reads = typeof setting === "string" ? [...setting.matchAll(KEY_READ)] : [];
  return reads
    .filter((read) => read[1] === section)
    .map(([, , plain, quoted]) => (plain ?? quoted) as string);
}
