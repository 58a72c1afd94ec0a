import { NONE } from "../../util/groups.ts";
import type { Action, Policy } from "../action.ts";
import { Calendar } from "../calendar.ts";
import { ConsentRules } from "../consent/statements.ts";
import { allMeasures, type EntityType } from "../entities/entity.ts";
import { quote } from "../errors.ts";
import type { Event } from "../event.ts";
import { compileCondition } from "../expression/compile.ts";
import { eventNames } from "../expression/event-names.ts";
import type { IdentityRules } from "../identity/rules.ts";
import type { JsonObject } from "../json.ts";
import { type Measure, shortHash } from "../measure.ts";
import { Retention } from "../retention.ts";
import type { Sync } from "../sync.ts";
import { NEVER } from "../window.ts";
import { compileAction } from "./actions.ts";
import { compileDefinitions, type Definitions, type Membership } from "./definitions.ts";
import { compileEntityTypes } from "./entities.ts";
import { compileIdentity } from "./identity.ts";
import type { KafkaSettings } from "./kafka-settings.ts";
import { type Caller, compileKeys } from "./keys.ts";
import { compilePolicy } from "./policies.ts";
import { at, ConfigProblem } from "./problem.ts";
import { readSettings, type Settings } from "./schema.ts";
import { compileSenders, type Senders } from "./senders.ts";
import type { StoreSettings } from "./store-settings.ts";
import { compileSync, withSyncs } from "./syncs.ts";
import { warningsAbout } from "./webhooks.ts";

const KEY_READ = /\b(properties|traits|(?<![./])consent)(?:\.(\w+)|\[["']([^"']+)["']\])/g;

export interface Config extends Senders {
  /** The settings that this was compiled from, so that another thread can compile them too. */
  plain: unknown;
  /** The settings of the entity types that are being built, for the same purpose. */
  upcoming: JsonObject;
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
  /** The entity types that are not in force yet. They have measures, so that rollups can be made, but no audiences. */
  building: EntityType[];
  /** They apply to what is stored but has no type in this configuration, and to the logs of unowned events. */
  bareDefinitions: Definitions;
  consent: ConsentRules;
  policies: Policy[];
  actions: Action[];
  syncs: Sync[];
  /** It verifies the tokens by which a browser says who is using it. */
  tokenSecret: string | undefined;
  /** The event names that attributes and actions mention, and a hash of those and of the identity rules. */
  vocabulary: { names: ReadonlySet<string>; hash: string };
  store: StoreSettings;
  kafka: KafkaSettings | undefined;
  /** What is allowed but unwise, in sentences for the operator. */
  warnings: string[];
  excludes(event: Event): boolean;
}

/** Checks a configuration and compiles its expressions. Throws `ConfigProblem`. */
export function compileConfig(plain: unknown, upcoming: JsonObject = {}): Config {
  const settings = readSettings(plain);
  const calendar = new Calendar(settings.timezone, settings.week_starts);
  const exclude = at(["exclude"], () => compileCondition(settings.exclude ?? "false", eventNames(calendar)));
  const identity = compileIdentity(settings.identity, calendar);
  const consent = consentRulesOf(settings);
  const definitions = compileDefinitions(settings, calendar, consent);
  const bare = { ...settings, attributes: {}, audiences: {}, entities: {} };
  const { entities } = readSettings({ entities: upcoming });
  const building = compileEntityTypes({ ...bare, entities }, calendar).map(withoutAudiences);
  const policies = Object.entries(settings.policies).map(([name, own]) =>
    compilePolicy(name, own, definitions, calendar),
  );
  const surroundings = { definitions, calendar, policies, hasTokens: settings.token_secret !== undefined };
  const actions = Object.entries(settings.actions).map(([name, own]) =>
    compileAction(name, own, surroundings),
  );
  const syncs = Object.entries(settings.syncs).map(([name, own]) => compileSync(name, own, surroundings));
  const entityReads = [definitions, ...policies.flatMap(({ when }) => when ?? [])].flatMap(
    (each) => each.entityReads,
  );
  return {
    plain,
    upcoming,
    timezone: settings.timezone,
    propertyNames: [...new Set(keysNamedIn([plain, upcoming], "properties"))],
    traitNames: [...new Set(keysNamedIn([plain, upcoming], "traits"))],
    ...compileSenders(settings),
    callers: compileKeys(settings),
    retention: new Retention(settings.retention),
    namespace: settings.identity.namespace,
    identity,
    // A policy is checked on a profile's subject, which must therefore have the entities that it reads.
    definitions: withSyncs({ ...definitions, entityReads }, syncs),
    building,
    bareDefinitions: compileDefinitions(bare, calendar, consent),
    consent,
    policies,
    actions,
    syncs,
    tokenSecret: settings.token_secret,
    vocabulary: vocabularyOf(allMeasures({ definitions, building }), actions, identity),
    store: settings.store,
    kafka: settings.kafka,
    warnings: [
      ...actions.flatMap(({ name, webhook }) => warningsAbout(`actions.${name}.webhook`, webhook)),
      ...syncs.flatMap((sync) =>
        (["add", "remove"] as const).flatMap((change) =>
          warningsAbout(`syncs.${sync.name}.${change}`, sync[change]),
        ),
      ),
    ],
    excludes: (event) => exclude({ event }),
  };
}

/** An expression reads a purpose by one spelling, so two would leave one of them null for ever. */
export function consentRulesOf(settings: Settings, otherExpressions: string[] = []): ConsentRules {
  const { consent, attributes, audiences, policies, actions, syncs } = settings;
  const sections =
    "consent" in attributes ? [] : [attributes, audiences, policies, actions, syncs, otherExpressions];
  const read = [...new Set(keysNamedIn(sections, "consent"))];
  for (const purpose of read) {
    const twin = read.find((other) => other !== purpose && other.toLowerCase() === purpose.toLowerCase());
    if (twin)
      throw new ConfigProblem(
        [],
        `the purposes ${quote(purpose)} and ${quote(twin)} are the same. Spell them alike.`,
      );
  }
  return new ConsentRules(consent.from_sdks, [...consent.from_sdks, ...read]);
}

function withoutAudiences(type: EntityType): EntityType {
  const audiencesOf = (): Membership => ({ audiences: NONE, records: NONE, changesAt: NEVER });
  return { ...type, definitions: { ...type.definitions, audiences: [], audiencesOf } };
}

function vocabularyOf(
  measures: Measure[],
  actions: Action[],
  { types, ignored }: IdentityRules,
): Config["vocabulary"] {
  const sets = [...measures, ...actions.flatMap(({ on }) => (on.type === "event" ? [on] : []))];
  const names = new Set(sets.flatMap(({ names }) => (names === "all" ? [] : names)).sort());
  return { names, hash: shortHash([[...names], types, ignored]) };
}

function keysNamedIn(setting: unknown, section: "properties" | "traits" | "consent"): string[] {
  if (typeof setting === "object" && setting)
    return Object.values(setting).flatMap((inner) => keysNamedIn(inner, section));
  const reads = typeof setting === "string" ? [...setting.matchAll(KEY_READ)] : [];
  return reads
    .filter((read) => read[1] === section)
    .map(([, , plain, quoted]) => (plain ?? quoted) as string);
}
