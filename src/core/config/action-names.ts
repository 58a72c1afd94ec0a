import type { ActionScope } from "../action.ts";
import type { Calendar } from "../calendar.ts";
import { type EntityRead, keyInPlay, shortNameOf } from "../entities/entity.ts";
import type { Compiled, Names } from "../expression/compiled.ts";
import { type EventScope, eventNames } from "../expression/event-names.ts";
import type { Definitions } from "./definitions.ts";
import { entityName, shownAttribute } from "./entity-names.ts";

type Named = [name: string, compiled: Compiled<ActionScope>];

const OF_IDENTITY: Named[] = [
  ["profile_id", { type: "text", run: ({ profile }) => profile.id }],
  ["identifiers", { type: "list", run: ({ profile }) => profile.identifiers }],
];

const PAYLOAD: Named = ["payload", { type: "any", run: ({ payload = null }) => payload }];

export interface Visible {
  /** An erased person has nothing left but identifiers. */
  withFigures: boolean;
  withEvent: boolean;
  withPayload: boolean;
  /** Set for an action on an entity's audience. The definitions are then that type's. */
  entityType: string | undefined;
  /** It is told what the expressions read of a person's entities, and whether they do so themselves or through a definition. */
  onRead(reads: EntityRead[], isDirect: boolean): void;
}

/** The names that an action's expressions can use. Of two with one spelling, the one that is listed later counts. */
export function actionNames(
  definitions: Definitions,
  calendar: Calendar,
  visible: Visible,
): Names<ActionScope> {
  const { withFigures, withEvent, withPayload, entityType, onRead } = visible;
  const named = new Map<string, Compiled<ActionScope>>([
    ...(withFigures ? ofAudiences(definitions, entityType) : []),
    ...(entityType === undefined ? OF_IDENTITY : [keyOf(entityType)]),
    ...(withPayload ? [PAYLOAD] : []),
    ...(withEvent ? ofEvent(calendar) : []),
    ...(withFigures ? [...ofFigures(definitions), ...ofEntities(definitions, onRead)] : []),
  ]);
  const defined = [...definitions.attributes, ...definitions.audiences];
  return {
    all: [...named.keys()],
    get(name) {
      onRead(defined.find((each) => each.name === name)?.entityReads ?? [], false);
      return named.get(name);
    },
    profile: { calendar, idOf: ({ profile }) => profile.id, hasReached: ({ now }, time) => time <= now },
  };
}

function keyOf(type: string): Named {
  return ["key", { type: "text", run: ({ entities }) => entities?.[type]?.key ?? null }];
}

function ofAudiences({ audiences }: Definitions, entityType: string | undefined): Named[] {
  return audiences.map(({ name }) => [
    entityType === undefined ? name : shortNameOf(name),
    { type: "boolean", run: ({ profile }) => profile.audiences.includes(name) },
  ]);
}

function ofEntities({ entityTypes }: Definitions, onRead: Visible["onRead"]): Named[] {
  return entityTypes.map((type) => [
    type.name,
    entityName<ActionScope>(type, {
      keyIn: ({ profile, event }) => keyInPlay(type, profile.entities, event) ?? null,
      figuresIn: ({ entities }) => entities?.[type.name],
      onRead: (read) => onRead([read], true),
    }),
  ]);
}

function ofEvent(calendar: Calendar): Named[] {
  const names = eventNames(calendar);
  return names.all.map((name) => {
    const { run, type, texts } = names.get(name) as Compiled<EventScope>;
    return [name, { type, texts, run: ({ event }) => (event ? run({ event }) : null) }];
  });
}

function ofFigures({ attributes, consentMeasure }: Definitions): Named[] {
  const consent: Named = ["consent", { type: "map", run: ({ profile }) => profile.consent }];
  return [
    ["traits", { type: "map", run: ({ profile }) => profile.traits }],
    ...(consentMeasure ? [consent] : []),
    ...attributes.map(
      ({ name, shape }): Named => [
        name,
        shownAttribute(shape, ({ profile }) => profile.attributes[name] ?? null),
      ],
    ),
  ];
}
