import { NONE } from "../../util/groups.ts";
import type { Calendar } from "../calendar.ts";
import type { ConsentRules, Statement } from "../consent/statements.ts";
import type { EntityRead, EntityType } from "../entities/entity.ts";
import type { Names, Shape } from "../expression/compiled.ts";
import type { Term } from "../expression/terms.ts";
import type { Json, JsonObject } from "../json.ts";
import { type Measure, TRAITS } from "../measure.ts";
import { Retention } from "../retention.ts";
import type { RecordMark } from "../sync.ts";
import { compileEntityTypes } from "./entities.ts";
import { compileFigures } from "./figures.ts";
import {
  type Dependencies,
  type Named,
  namedMeasure,
  type ProfileScope,
  type Subject,
} from "./profile-names.ts";
import type { AttributeSettings, Settings } from "./schema.ts";

export type { Subject };

export interface Figures {
  traits: JsonObject;
  attributes: JsonObject;
  /** True or false, for each purpose that has a statement. */
  consent: JsonObject;
  /** The key of the person's entity, by type. It is absent if the configuration has no entity types. */
  entities?: JsonObject;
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

/** The configured attributes and audiences, of people or of one entity type. */
export interface Definitions {
  /** What has to be computed from events. No two share a hash. */
  measures: Measure[];
  attributes: {
    name: string;
    shape: Shape;
    measures: Measure[];
    entityReads: EntityRead[];
    settings: AttributeSettings;
    isPublic: boolean;
  }[];
  audiences: (Omit<Dependencies, "hidden"> & { name: string; condition: string })[];
  /** Only people's definitions have any. */
  entityTypes: EntityType[];
  /** What a read of a profile needs of its entities. */
  entityReads: EntityRead[];
  /** The entities' audiences that can change a membership. */
  followed: string[];
  /** What a profile's own events say of consent. Entities have none. */
  consentMeasure: Measure | undefined;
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

/** Those of people. */
export function compileDefinitions(
  settings: Settings,
  calendar: Calendar,
  consent: ConsentRules,
): Definitions {
  const ofEvents = namedMeasure(consent.measure, { type: "map" });
  const named: Named = {
    ...ofEvents,
    run: (scope) =>
      consent.consentOf((ofEvents.run(scope) as Statement[]).concat(scope.subject.statements ?? NONE)),
  };
  return compileFigures(settings, {
    path: [],
    calendar,
    retention: new Retention(settings.retention),
    traits: namedMeasure(TRAITS, { type: "map" }),
    builtIn: new Map([["consent", named]]),
    entityTypes: compileEntityTypes(settings, calendar),
  });
}
