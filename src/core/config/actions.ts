import type { Action, ActionScope, Goal, Policy } from "../action.ts";
import type { Calendar } from "../calendar.ts";
import { allAudiences, type EntityRead, type EntityType } from "../entities/entity.ts";
import { quote, suggest, UserError } from "../errors.ts";
import { checkType } from "../expression/checks.ts";
import { compileCondition, compileExpression } from "../expression/compile.ts";
import type { Names } from "../expression/compiled.ts";
import { eventNames } from "../expression/event-names.ts";
import { usedAsNumber } from "../expression/sums.ts";
import { compileTerms } from "../expression/terms.ts";
import { shortHash } from "../measure.ts";
import { nameSetOf } from "../name-set.ts";
import { actionNames } from "./action-names.ts";
import type { ActionSettings } from "./action-settings.ts";
import type { Definitions } from "./definitions.ts";
import { checkOnlyPublic } from "./entity-names.ts";
import { eventFilter } from "./event-filter.ts";
import { compileCap, policyNamed } from "./policies.ts";
import { at, ConfigProblem, type Path } from "./problem.ts";
import { compileTemplate, hasExpression } from "./template.ts";
import { compileWebhook } from "./webhooks.ts";

const TRIGGERS = ["event", "entered", "exited", "erased", "manual"] as const;
/** Nothing may keep an erasure from being passed on. */
const NOT_FOR_ERASURES = ["audience", "when", "cap", "policy", "holdout", "goal"] as const;
const NOT_FOR_ENTITIES = ["policy", "holdout", "goal"] as const;

/** The rest of the configuration, as far as actions and syncs refer to it. */
export interface Surroundings {
  definitions: Definitions;
  calendar: Calendar;
  policies: Policy[];
  /** Whether a browser can prove who is using it. */
  hasTokens: boolean;
}

export function compileAction(name: string, settings: ActionSettings, surroundings: Surroundings): Action {
  const { calendar, policies } = surroundings;
  const path = ["actions", name];
  const { payload = {}, webhook, goal, expires, ...shown } = settings;
  const { audience, when } = settings;
  const on = at([...path, "on"], () => compileTrigger([...path, "on"], settings.on, surroundings));
  checkOptions(path, settings, on, surroundings);
  const type =
    "audience" in on ? ownerOf([...path, "on", on.type], on.audience, surroundings.definitions) : undefined;
  const { definitions } = type ?? surroundings;
  for (const option of type ? NOT_FOR_ENTITIES : [])
    if (settings[option] !== undefined)
      throw new ConfigProblem(
        [...path, option],
        `a ${option} is about people, and this action fires for a ${type?.name}.`,
      );
  if (audience !== undefined && ownerOf([...path, "audience"], audience, surroundings.definitions) !== type)
    throw new ConfigProblem(
      [...path, "audience"],
      `the action fires for a ${type?.name ?? "person"}, who cannot be in ${quote(audience)}.${type ? "" : ' Name it in "when".'}`,
    );

  const reads: EntityRead[] = [];
  const entitiesRead = new Set<string>();
  const onRead = (more: EntityRead[], isDirect: boolean): void => {
    reads.push(...more);
    for (const read of isDirect ? more : []) entitiesRead.add(read.type);
  };
  const namesFor = (withPayload: boolean): Names<ActionScope> =>
    actionNames(definitions, calendar, {
      withFigures: on.type !== "erased",
      withEvent: on.type === "event",
      withPayload,
      entityType: type?.name,
      onRead,
    });
  const names = namesFor(false);
  const condition =
    when === undefined ? undefined : at([...path, "when"], () => compileCondition(when, names));
  const policy = policyNamed([...path, "policy"], settings.policy, policies);
  const compiledPayload = compileTemplate([...path, "payload"], payload, names);
  if (settings.public) {
    const conditions = [definitions.audiences.find((each) => each.name === audience), policy?.when];
    checkOnlyPublic(
      [...path, "public"],
      [...reads, ...conditions.flatMap((each) => each?.entityReads ?? [])],
    );
  }
  const recordedReads = [...reads, ...(policy?.when?.entityReads ?? [])];
  const compiledWebhook = webhook && compileWebhook([...path, "webhook"], webhook, namesFor(true));
  const shownGoal = goal && { event: goal.event, where: goal.where, of: goal.of, withinMs: goal.within };
  return {
    name,
    key: shortHash(name),
    entityType: type?.name,
    entitiesRead: [...entitiesRead],
    entityReads: recordedReads,
    summary: {
      name,
      ...shown,
      policy: policy && { name: policy.name, ...policy.settings },
      goal: shownGoal,
      expiresMs: expires,
      hasWebhook: webhook !== undefined,
    },
    on,
    holds: (scope) =>
      (audience === undefined || scope.profile.audiences.includes(audience)) && (condition?.(scope) ?? true),
    explain: when === undefined ? () => [] : compileTerms(when, names),
    cap: compileCap([...path, "cap"], settings.cap, calendar, definitions),
    policy,
    holdout: settings.holdout,
    goal: goal && compileGoal([...path, "goal"], goal, calendar),
    expiresMs: expires,
    isPublic: settings.public,
    backfill: settings.backfill,
    payload: compiledPayload,
    isPersonal: hasExpression(payload),
    webhook: compiledWebhook,
  };
}

/** The entity type that has this audience, or undefined if it is one of people. */
export function ownerOf(path: Path, audience: string, definitions: Definitions): EntityType | undefined {
  const names = allAudiences({ definitions, building: [] }).map(({ name }) => name);
  if (!names.includes(audience))
    throw new ConfigProblem(path, `unknown audience ${quote(audience)}. ${suggest(audience, names)}`);
  return definitions.entityTypes.find((type) =>
    type.definitions.audiences.some(({ name }) => name === audience),
  );
}

function checkOptions(
  path: Path,
  settings: ActionSettings,
  { type }: Action["on"],
  { hasTokens }: Surroundings,
): void {
  const { webhook, payload = {} } = settings;
  const refuse = (options: string[], message: string): never => {
    throw new ConfigProblem([...path, ...options], message);
  };
  if (type !== "event" && !webhook) {
    const occasion = { manual: "it is fired by hand", erased: "a profile is erased" }[type as string];
    refuse(
      ["on"],
      `nobody is there to answer when ${occasion ?? `a profile has ${type}`}, so the action needs a webhook.`,
    );
  }
  if (type !== "event" && settings.public)
    refuse(["public"], 'only an action "on" an event is answered to a browser.');
  if (settings.public && !hasTokens && hasExpression(payload))
    refuse(
      ["payload"],
      "anyone can ask for a public action, so its payload cannot have an expression unless token_secret is set.",
    );
  for (const option of type === "erased" ? NOT_FOR_ERASURES : [])
    if (settings[option] !== undefined)
      refuse([option], `an erasure is always passed on, so its action takes no ${option}.`);
  if (settings.expires !== undefined && !webhook)
    refuse(["expires"], "only a webhook's delivery can expire.");
  if (webhook && !webhook.secret && !webhook.headers && webhook.body === undefined)
    refuse(["webhook", "secret"], 'it is missing. A webhook needs one unless it has "headers" or a "body".');
}

function compileTrigger(path: Path, on: ActionSettings["on"], { calendar }: Surroundings): Action["on"] {
  const [type = "event", second] = TRIGGERS.filter((trigger) => on[trigger]);
  if (second || !Object.values(on).some(Boolean))
    throw new UserError(`it takes one of: ${TRIGGERS.join(", ")}.`);
  if (type === "event") {
    const passes = eventFilter(path, on, eventNames(calendar));
    return { type, names: nameSetOf(on.event), matches: (event) => passes({ event }) };
  }
  if (on.where !== undefined)
    throw new UserError('"where" is about an event. For a condition on the profile, use "when".');
  if (type === "erased" || type === "manual") return { type };
  return { type, audience: on[type] as string };
}

function compileGoal(path: Path, goal: NonNullable<ActionSettings["goal"]>, calendar: Calendar): Goal {
  const names = eventNames(calendar);
  const passes = eventFilter(path, goal, names);
  const { of = "0" } = goal;
  const value = at([...path, "of"], () => {
    const compiled = compileExpression(of, names);
    checkType(compiled, ["number", "text"], of);
    return usedAsNumber(compiled);
  });
  return {
    withinMs: goal.within,
    matches: (event) => passes({ event }),
    valueOf: (event) => value.run({ event }),
  };
}
