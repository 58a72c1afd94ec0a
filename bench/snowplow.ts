// The same traffic, as Snowplow's trackers send it. They have no identify, and a schema's name has no space.
import { postRequest } from "./connection.ts";
import { standardSettings } from "./installation.ts";
import { inBatches } from "./requests.ts";

const SCHEMAS = "iglu:com.snowplowanalytics.snowplow";

interface Message {
  type: string;
  event?: string;
  messageId: string;
  anonymousId: string;
  userId?: string;
  timestamp: string;
  properties?: object;
  traits?: object;
  context: { page: { path: string }; userAgent: string };
}

export function snowplowSettings(): object {
  const renamed = JSON.stringify(standardSettings()).replace(/"[A-Z][a-z]+ [A-Z][a-z]+"/g, schemaName);
  const { attributes, audiences } = JSON.parse(renamed.replace("traits.member", "member"));
  return {
    attributes: { ...attributes, member: { event: "logged_in", aggregate: "last", of: "properties.member" } },
    audiences,
  };
}

export function snowplowRequests(events: Iterable<string>): Buffer[] {
  const requestOf = (list: string): Buffer =>
    postRequest(
      "/com.snowplowanalytics.snowplow/tp2",
      `{"schema":"${SCHEMAS}/payload_data/jsonschema/1-0-4","data":${list}}`,
    );
  return [
    ...inBatches(
      Array.from(events, (event) => JSON.stringify(payloadOf(JSON.parse(event)))),
      requestOf,
    ),
  ];
}

/** The Segment message that gives the same profile. */
export function asTracked(sent: object): Message {
  const { traits, ...message } = sent as Message;
  if (message.type === "page") return message;
  return {
    ...message,
    type: "track",
    event: schemaName(message.event ?? "Logged In"),
    properties: message.properties ?? traits,
  };
}

function payloadOf(sent: object): object {
  const { event, properties, messageId, anonymousId, userId, timestamp, context } = asTracked(sent);
  const data = { schema: `iglu:com.example/${event}/jsonschema/1-0-0`, data: properties };
  const wrapped = JSON.stringify({ schema: `${SCHEMAS}/unstruct_event/jsonschema/1-0-0`, data });
  return {
    ...(event ? { e: "ue", ue_px: Buffer.from(wrapped).toString("base64url") } : { e: "pv" }),
    ...{ eid: messageId, duid: anonymousId, uid: userId, dtm: String(Date.parse(timestamp)) },
    ...{
      aid: "shop",
      p: "web",
      tv: "js-4.10.1",
      url: `https://shop.example${context.page.path}`,
      ua: context.userAgent,
    },
  };
}

function schemaName(name: string): string {
  return name.toLowerCase().replace(" ", "_");
}
