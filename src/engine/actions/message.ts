import type { ActionScope } from "../../core/action.ts";
import type { Event } from "../../core/event.ts";
import type { Json } from "../../core/json.ts";
import { isoTime } from "../../core/timestamp.ts";

// What a delivery stores: the standard body, and on a second line the event, if an expression may need it. The request
// is made from that at each attempt. So no secret is stored, and a retry follows a webhook that has been put right.

export function encodeMessage(
  action: string,
  time: number,
  profile: object,
  payload: Json,
  event: Event | undefined,
): string {
  const body = JSON.stringify({ type: action, timestamp: isoTime(time), data: { profile, payload } });
  return event ? `${body}\n${JSON.stringify(event)}` : body;
}

export function decodeMessage(message: string): { standardBody: string; scope(): ActionScope } {
  const [standardBody = "", event] = message.split("\n");
  let scope: ActionScope | undefined;
  const parse = (): ActionScope => {
    const { timestamp, data } = JSON.parse(standardBody);
    const profile = { traits: {}, attributes: {}, consent: {}, audiences: [], ...data.profile };
    return { profile, payload: data.payload, now: Date.parse(timestamp), event: event && JSON.parse(event) };
  };
  return { standardBody, scope: () => (scope ??= parse()) };
}
