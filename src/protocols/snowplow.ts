import { asNumber } from "../core/decimal.ts";
import { BadEvent, quote } from "../core/errors.ts";
import type { Arrival, Draft, Event } from "../core/event.ts";
import { eventTime } from "../core/event-time.ts";
import { field, isObject, type Json, type JsonObject } from "../core/json.ts";
import { parseTimestamp } from "../core/timestamp.ts";
import { BadRequest, checkBatchSize } from "./request.ts";
import { checkEventSize } from "./sent-json.ts";
import { entitiesOf, selfDescribingEvent } from "./snowplow-json.ts";
import { supply } from "./supplied-ids.ts";

export interface SnowplowDelivery {
  receivedAt: number;
  userAgent: string | undefined;
  /** The request had the `SP-Anonymous` header. */
  anonymous: boolean;
  /** The collector's cookie, if the client sent it back. */
  returnedCookie: string | undefined;
  /** If set, an event with any other app id is rejected. */
  appIds?: Set<string> | undefined;
}

/** Property names by tracker parameter. */
type Parameters = Record<string, string>;

const PAGE: Parameters = { url: "url", page: "title", refr: "referrer" };
const PING: Parameters = {
  pp_mix: "min_x_offset",
  pp_max: "max_x_offset",
  pp_miy: "min_y_offset",
  pp_may: "max_y_offset",
};
const STRUCTURED: Parameters = {
  se_ca: "category",
  se_ac: "action",
  se_la: "label",
  se_pr: "property",
  se_va: "value",
};
const TRANSACTION: Parameters = {
  ...{ tr_id: "order_id", tr_af: "affiliation", tr_tt: "total", tr_tx: "tax", tr_sh: "shipping" },
  ...{ tr_ci: "city", tr_st: "state", tr_co: "country", tr_cu: "currency" },
};
const ITEM: Parameters = {
  ...{ ti_id: "order_id", ti_sk: "sku", ti_na: "name", ti_nm: "name", ti_ca: "category" },
  ...{ ti_pr: "price", ti_qu: "quantity", ti_cu: "currency" },
};
const CONTEXT: Parameters = {
  p: "platform",
  lang: "locale",
  tz: "timezone",
  sid: "sessionId",
  ua: "userAgent",
};
const NUMERIC = new Set(["se_va", "tr_tt", "tr_tx", "tr_sh", "ti_pr", "ti_qu", ...Object.keys(PING)]);

/**
 * How `tv` begins for the trackers that run on servers. Their platform, `p`, cannot be relied on: Python's tracker
 * says `pc` by default, and a server that tracks for a website often says `web`.
 */
const SERVER_TRACKER = /^(py|node|java|golang|rb|php|cs|scala|rust|cpp|lua)-/;

export function snowplowBatch(body: Json, delivery: SnowplowDelivery): Arrival[] {
  const payloads = field(body, "data");
  if (!Array.isArray(payloads)) throw new BadRequest('The body needs a "data" that is a list of events.');
  checkBatchSize(payloads.length, delivery.userAgent?.length ?? 0);
  return payloads.map((payload) => ({ raw: payload, read: () => readPayload(payload, delivery) }));
}

/** `newCookie` is the cookie that the answer will set. It may be the only identifier, as when an email is opened. */
export function snowplowPixel(
  query: string,
  delivery: SnowplowDelivery,
  newCookie: string | undefined,
): Arrival {
  const payload = Object.fromEntries(new URLSearchParams(query));
  const lastResortIds = newCookie && takesCookie(payload, delivery) ? { network_id: newCookie } : undefined;
  return { raw: query, read: () => ({ ...readPayload(payload, delivery), lastResortIds }) };
}

export function readPayload(payload: Json, delivery: SnowplowDelivery): Draft {
  if (!isObject(payload)) throw new BadEvent(`An event is a JSON object, not ${quote(payload)}.`);
  const { receivedAt, appIds } = delivery;
  const source = typeof payload.aid === "string" ? payload.aid : "";
  if (appIds && !appIds.has(source))
    throw new BadEvent(
      `The app id (aid) is ${quote(source)}, which is not one of the server's snowplow.app_ids.`,
    );
  const entities = entitiesOf(payload);
  const { page, campaign } = pageOf(payload);
  const { type, event, properties } = contentOf(payload, page);
  const context: JsonObject = pick(payload, CONTEXT);
  if (delivery.userAgent) context.userAgent ??= delivery.userAgent;
  if (Object.keys(page).length > 0) context.page = page;
  if (campaign) context.campaign = campaign;
  if (payload.tv) context.library = { name: "snowplow", version: payload.tv };
  context.entities = Object.fromEntries(entities);

  const clock = { sentAt: parseTimestamp(payload.stm), restamped: true };
  const draft: Event = {
    id: "",
    type,
    event,
    time: payload.ttm ? eventTime(payload.ttm, receivedAt) : eventTime(payload.dtm, receivedAt, clock),
    receivedAt,
    source,
    ids: idsOf(payload, entities, delivery),
    properties,
    traits: {},
    context,
    name: (type === "screen" && field(properties, "name")) || undefined,
  };
  checkEventSize(draft as object as JsonObject);
  return {
    event: draft,
    sentId: payload.eid,
    lack: payload.uid || payload.duid ? undefined : 'it has no user id ("uid") or domain user id ("duid")',
    statedTime: payload.ttm || payload.dtm,
    anonymous: delivery.anonymous,
  };
}

function contentOf(payload: JsonObject, page: JsonObject): Pick<Event, "type" | "event" | "properties"> {
  switch (payload.e) {
    case "pv":
      return { type: "page", event: "page", properties: page };
    case "pp":
      return { type: "track", event: "page_ping", properties: { ...page, ...pick(payload, PING) } };
    case "tr":
      return { type: "track", event: "transaction", properties: pick(payload, TRANSACTION) };
    case "ti":
      return { type: "track", event: "transaction_item", properties: pick(payload, ITEM) };
    case "se": {
      const action = payload.se_ac;
      if (typeof action !== "string" || action.trim() === "") {
        throw new BadEvent("A structured event needs an action, in se_ac, to be named after.");
      }
      return { type: "track", event: action, properties: pick(payload, STRUCTURED) };
    }
    case "ue": {
      const { name, data } = selfDescribingEvent(payload);
      if (name === "screen_view") return { type: "screen", event: "screen", properties: data };
      return { type: "track", event: name, properties: data };
    }
    default:
      throw new BadEvent(`The parameter e is ${quote(payload.e ?? "")}. Use one of: pv, pp, se, ue, tr, ti.`);
  }
}

function idsOf(payload: JsonObject, entities: Map<string, Json[]>, delivery: SnowplowDelivery): JsonObject {
  const ids: JsonObject = {};
  supply(ids, "user_id", payload.uid);
  supply(ids, "anonymous_id", payload.duid);
  for (const session of entities.get("client_session") ?? [])
    supply(ids, "anonymous_id", field(session, "userId"));
  for (const mobile of entities.get("mobile_context") ?? []) {
    for (const key of ["appleIdfv", "appSetId"]) supply(ids, "device_id", field(mobile, key));
    for (const key of ["appleIdfa", "androidIdfa"]) supply(ids, "advertising_id", field(mobile, key));
  }
  const cookie = takesCookie(payload, delivery) ? delivery.returnedCookie : undefined;
  supply(ids, "network_id", payload.tnuid || payload.nuid || cookie);
  return ids;
}

/**
 * Whether the collector's cookie identifies the user. From a server it does not, since all of its users share one
 * cookie jar.
 */
function takesCookie(payload: JsonObject, delivery: SnowplowDelivery): boolean {
  const isFromServer =
    payload.p === "srv" || (typeof payload.tv === "string" && SERVER_TRACKER.test(payload.tv));
  return !delivery.anonymous && !isFromServer;
}

/** `context.page` and `context.campaign`, as Segment's browser SDK fills them. */
function pageOf(payload: JsonObject): { page: JsonObject; campaign?: JsonObject } {
  const page = pick(payload, PAGE);
  const url = typeof page.url === "string" ? URL.parse(page.url) : null;
  if (!url) return { page };
  page.path = url.pathname;
  page.search = url.search;
  if (!url.search.includes("utm_")) return { page };
  const tags = [...url.searchParams].filter(([key]) => key.startsWith("utm_"));
  const campaign = tags.map(([key, value]) => [
    key === "utm_campaign" ? "name" : key.slice("utm_".length),
    value,
  ]);
  return { page, campaign: Object.fromEntries(campaign) };
}

function pick(payload: JsonObject, parameters: Parameters): JsonObject {
  const picked: JsonObject = {};
  for (const parameter in parameters) {
    const value = payload[parameter];
    if (value === undefined || value === null) continue;
    picked[parameters[parameter] as string] = NUMERIC.has(parameter) ? (asNumber(value) ?? value) : value;
  }
  return picked;
}
