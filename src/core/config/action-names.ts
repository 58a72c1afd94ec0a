import type { ActionScope } from "../action.ts";
import type { Calendar } from "../calendar.ts";
import type { Compiled, Names } from "../expression/compiled.ts";
import { type EventScope, eventNames } from "../expression/event-names.ts";
import type { Json } from "../json.ts";
import { parseTimestamp } from "../timestamp.ts";
import type { Definitions } from "./definitions.ts";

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
}

/** The names that an action's expressions can use. Of two with one spelling, the one that is listed later counts. */
export function actionNames(
  definitions: Definitions,
  calendar: Calendar,
  { withFigures, withEvent, withPayload }: Visible,
): Names<ActionScope> {
  const named = new Map<string, Compiled<ActionScope>>([
    ...(withFigures ? ofAudiences(definitions) : []),
    ...OF_IDENTITY,
    ...(withPayload ? [PAYLOAD] : []),
    ...(withEvent ? ofEvent(calendar) : []),
    ...(withFigures ? ofFigures(definitions) : []),
  ]);
  return {
    all: [...named.keys()],
    get: (name) => named.get(name),
    profile: { calendar, idOf: ({ profile }) => profile.id, hasReached: ({ now }, time) => time <= now },
  };
}

function ofAudiences({ audiences }: Definitions): Named[] {
  return audiences.map(({ name }) => [
    name,
    { type: "boolean", run: ({ profile }) => profile.audiences.includes(name) },
  ]);
}

function ofEvent(calendar: Calendar): Named[] {
  const names = eventNames(calendar);
  return names.all.map((name) => {
    const { run, type, texts } = names.get(name) as Compiled<EventScope>;
    return [name, { type, texts, run: ({ event }) => (event ? run({ event }) : null) }];
  });
}

function ofFigures({ attributes }: Definitions): Named[] {
  return [
    ["traits", { type: "map", run: ({ profile }) => profile.traits }],
    ["consent", { type: "map", run: ({ profile }) => profile.consent }],
    ...attributes.map(({ name, shape: { type, texts } }): Named => {
      const shown = ({ profile }: ActionScope): Json => profile.attributes[name] ?? null;
      return [
        name,
        { type, texts, run: type === "time" ? (scope) => parseTimestamp(shown(scope)) ?? null : shown },
      ];
    }),
  ];
}
