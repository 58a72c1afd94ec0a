import type { Action, ActionScope, Cap } from "../action.ts";
import type { Calendar } from "../calendar.ts";
import { quote, suggest, UserError } from "../errors.ts";
import { compileCondition, compileExpression } from "../expression/compile.ts";
import { asOutput, type Compiled, type Names } from "../expression/compiled.ts";
import { type EventScope, eventNames } from "../expression/event-names.ts";
import { isObject, type Json } from "../json.ts";
import { shortHash } from "../measure.ts";
import { nameSetOf } from "../name-set.ts";
import { parseTimestamp } from "../timestamp.ts";
import { parseWindow } from "../window.ts";
import type { ActionSettings } from "./action-settings.ts";
import type { Definitions } from "./definitions.ts";
import { eventFilter } from "./event-filter.ts";
import { at, ConfigProblem, type Path } from "./problem.ts";

const TRIGGERS = ["event", "entered", "exited"] as const;

/** The least that the Standard Webhooks specification allows. */
const MIN_SECRET_BYTES = 24;

export function compileAction(
  name: string,
  settings: ActionSettings,
  definitions: Definitions,
  calendar: Calendar,
): Action {
  const path = ["actions", name];
  const { audience, when, cap, webhook, backfill } = settings;
  const on = at([...path, "on"], () => compileTrigger([...path, "on"], settings.on, definitions, calendar));
  if (on.type !== "event" && !webhook)
    throw new ConfigProblem(
      [...path, "on"],
      `nobody is there to answer when a profile has ${on.type}, so the action needs a webhook.`,
    );
  if (on.type !== "event" && settings.public)
    throw new ConfigProblem([...path, "public"], 'only an action "on" an event is answered to a browser.');
  if (audience !== undefined) checkAudience([...path, "audience"], audience, definitions);

  const names = actionNames(definitions, calendar, on.type === "event");
  const condition =
    when === undefined ? undefined : at([...path, "when"], () => compileCondition(when, names));
  return {
    name,
    key: shortHash(name),
    summary: {
      name,
      on: settings.on,
      audience,
      when,
      cap,
      public: settings.public,
      backfill,
      hasWebhook: webhook !== undefined,
    },
    on,
    holds: (scope) =>
      (audience === undefined || scope.profile.audiences.includes(audience)) && (condition?.(scope) ?? true),
    cap: cap && at([...path, "cap", "window"], () => compileCap(cap, calendar)),
    isPublic: settings.public,
    backfill,
    payload: compilePayload(
      [...path, "payload"],
      settings.payload ?? {},
      settings.public ? undefined : names,
    ),
    webhook: webhook && {
      url: new URL(webhook.url),
      secret: Buffer.from(webhook.secret.replace(/^whsec_/, ""), "base64"),
      timeoutMs: webhook.timeout,
    },
  };
}

export function warningsAbout({ name, webhook }: Action): string[] {
  if (!webhook || webhook.secret.length >= MIN_SECRET_BYTES) return [];
  return [
    `actions.${name}.webhook.secret is short, so it may be guessed. Standard Webhooks asks for at least ${MIN_SECRET_BYTES} bytes once decoded. Make one with: openssl rand -base64 32`,
  ];
}

function compileTrigger(
  path: Path,
  on: ActionSettings["on"],
  definitions: Definitions,
  calendar: Calendar,
): Action["on"] {
  const [type = "event", second] = TRIGGERS.filter((trigger) => on[trigger] !== undefined);
  if (second || Object.keys(on).length === 0) throw new UserError(`it takes one of: ${TRIGGERS.join(", ")}.`);
  if (type === "event") {
    const passes = eventFilter(path, on, eventNames(calendar));
    return { type, names: nameSetOf(on.event), matches: (event) => passes({ event }) };
  }
  if (on.where !== undefined)
    throw new UserError('"where" is about an event. For a condition on the profile, use "when".');
  return { type, audience: checkAudience([...path, type], on[type] as string, definitions) };
}

function checkAudience(path: Path, name: string, definitions: Definitions): string {
  const names = definitions.audiences.map((audience) => audience.name);
  if (names.includes(name)) return name;
  throw new ConfigProblem(path, `unknown audience ${quote(name)}. ${suggest(name, names)}`);
}

function compileCap({ count, window }: NonNullable<ActionSettings["cap"]>, calendar: Calendar): Cap {
  if (window?.startsWith("previous"))
    throw new UserError(`a cap counts firings up to now, which ${quote(window)} leaves out.`);
  return { count, window: window === undefined ? undefined : parseWindow(window, calendar) };
}

/** A map whose only key is `value` is an expression. If `names` is undefined, expressions are refused. */
function compilePayload(
  path: Path,
  template: Json,
  names: Names<ActionScope> | undefined,
): Action["payload"] {
  if (typeof template !== "object" || template === null) return () => template;
  if (isObject(template) && Object.keys(template).join() === "value") {
    if (!names)
      throw new ConfigProblem(
        path,
        "anyone can ask for a public action, so its payload cannot have an expression.",
      );
    const source = typeof template.value === "string" ? template.value : JSON.stringify(template.value);
    return at([...path, "value"], () => asOutput(compileExpression(source, names)).run);
  }
  const parts = Object.entries(template).map(
    ([key, part]) => [key, compilePayload([...path, key], part, names)] as const,
  );
  return Array.isArray(template)
    ? (scope) => parts.map(([, part]) => part(scope))
    : (scope) => Object.fromEntries(parts.map(([key, part]) => [key, part(scope)]));
}

/** The names that an action's expressions can use. An attribute hides an event's field of the same name. */
function actionNames(
  { attributes }: Definitions,
  calendar: Calendar,
  withEvent: boolean,
): Names<ActionScope> {
  const ofEvent = eventNames(calendar);
  const named = new Map<string, Compiled<ActionScope>>();
  for (const name of withEvent ? ofEvent.all : []) {
    const { run, type, texts } = ofEvent.get(name) as Compiled<EventScope>;
    named.set(name, { type, texts, run: ({ event }) => (event ? run({ event }) : null) });
  }
  named.set("traits", { type: "map", run: ({ profile }) => profile.traits });
  for (const { name, shape } of attributes) {
    const { type, texts } = shape;
    const shown = ({ profile }: ActionScope): Json => profile.attributes[name] ?? null;
    named.set(name, {
      type,
      texts,
      run: type === "time" ? (scope) => parseTimestamp(shown(scope)) ?? null : shown,
    });
  }
  return {
    all: [...named.keys()],
    get: (name) => named.get(name),
    profile: { calendar, idOf: ({ profile }) => profile.id, hasReached: ({ now }, time) => time <= now },
  };
}
