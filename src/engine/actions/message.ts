import type { ActionScope } from "../../core/action.ts";
import type { Json } from "../../core/json.ts";
import { isoTime } from "../../core/timestamp.ts";

// What a delivery stores: the standard body, and on a second line whatever else an expression may need. The request is
// made from that at each attempt. So no secret is stored, and a retry follows a webhook that has been put right.

/** `about` is the standard body's profile or entity. */
export function encodeMessage(
  action: string,
  time: number,
  about: { profile: object } | { entity: object },
  payload: Json,
  more: Partial<Pick<ActionScope, "event" | "entities" | "profile">> | undefined,
): string {
  const body = JSON.stringify({ type: action, timestamp: isoTime(time), data: { ...about, payload } });
  return more ? `${body}\n${JSON.stringify(more)}` : body;
}

export function decodeMessage(message: string): { standardBody: string; scope(): ActionScope } {
  const [standardBody = "", more = "{}"] = message.split("\n");
  let scope: ActionScope | undefined;
  const parse = (): ActionScope => {
    const { timestamp, data } = JSON.parse(standardBody);
    const profile = { traits: {}, attributes: {}, consent: {}, audiences: [], ...data.profile };
    return { profile, payload: data.payload, now: Date.parse(timestamp), ...JSON.parse(more) };
  };
  return { standardBody, scope: () => (scope ??= parse()) };
}
