import { NONE } from "../../util/groups.ts";
import type { Event } from "../event.ts";
import { field, isObject, type Json } from "../json.ts";

type Choice = [purpose: string, isGranted: boolean];

/** Stands for every purpose that the same event does not grant. It is only ever refused. */
export const EVERY_OTHER_PURPOSE = "*";
export const MAX_PURPOSE_LENGTH = 64;
export const MAX_CHOICES_PER_EVENT = 100;

/** What an event says in one SDK's fields. The names are as they were sent, and may be junk. */
interface Stated {
  granted?: Json[];
  refused?: Json[];
  refusesTheRest?: boolean;
}

/**
 * The consent choices in Segment's, RudderStack's and Snowplow's own fields, with each purpose once. Refusals come
 * first, so that the bound on their number drops grants before it drops a refusal.
 */
export function choicesIn(event: Event): Choice[] {
  const { context } = event;
  const hasField = isObject(context) && (context.consent ?? context.consentManagement) !== undefined;
  if (!hasField && !event.event.startsWith("consent_")) return NONE;

  const stated = [segmentFields(context), rudderStackFields(context), snowplowFields(event)];
  const choices = new Map<string, boolean>();
  if (stated.some(({ refusesTheRest }) => refusesTheRest)) choices.set(EVERY_OTHER_PURPOSE, false);
  for (const { refused = NONE } of stated) addNew(choices, refused, false);
  for (const { granted = NONE } of stated) addNew(choices, granted, true);
  return choices.size === 0 ? NONE : [...choices];
}

/** Segment's wrappers put this on every event. The event that announces a change has nothing else to read. */
function segmentFields(context: Json): Stated {
  const preferences = field(field(context, "consent"), "categoryPreferences");
  if (!isObject(preferences)) return {};
  const categories = Object.keys(preferences);
  return {
    granted: categories.filter((category) => preferences[category] === true),
    refused: categories.filter((category) => preferences[category] === false),
  };
}

function rudderStackFields(context: Json): Stated {
  const management = field(context, "consentManagement");
  return {
    granted: listAt(management, "allowedConsentIds"),
    refused: listAt(management, "deniedConsentIds"),
  };
}

function snowplowFields({ event, properties, context }: Event): Stated {
  switch (event) {
    case "consent_preferences":
      return snowplowPreferences(properties);
    case "consent_granted":
      return { granted: documentIdsIn(context) };
    case "consent_withdrawn":
      return { refused: documentIdsIn(context), refusesTheRest: field(properties, "all") === true };
    default:
      return {};
  }
}

function snowplowPreferences(properties: Json): Stated {
  const scopes = listAt(properties, "consentScopes");
  switch (field(properties, "eventType")) {
    case "allow_all":
    case "implicit_consent":
      return { granted: scopes };
    // The scopes are those that remain allowed. Even a denial names one, such as "necessary".
    case "allow_selected":
    case "deny_all":
      return { granted: scopes, refusesTheRest: true };
    // Snowplow's examples list the scopes that ended, and its schema says that they are those still allowed.
    // Refusing everything is safe on either reading.
    case "withdrawn":
    case "expired":
      return { refused: scopes, refusesTheRest: true };
    // This includes "pending", where the person has not answered yet.
    default:
      return {};
  }
}

/** A document's name is optional, so a withdrawal could miss a grant that was read from the name. */
function documentIdsIn(context: Json): Json[] {
  return listAt(field(context, "entities"), "consent_document").map((document) => field(document, "id"));
}

function listAt(value: Json, key: string): Json[] {
  const list = field(value, key);
  return Array.isArray(list) ? list : NONE;
}

function addNew(choices: Map<string, boolean>, names: Json[], isGranted: boolean): void {
  for (const name of names) {
    if (choices.size === MAX_CHOICES_PER_EVENT) return;
    if (typeof name !== "string" && typeof name !== "number") continue;
    const purpose = String(name).trim().toLowerCase();
    const isUsable =
      purpose !== "" && purpose !== EVERY_OTHER_PURPOSE && purpose.length <= MAX_PURPOSE_LENGTH;
    if (isUsable && !choices.has(purpose)) choices.set(purpose, isGranted);
  }
}
