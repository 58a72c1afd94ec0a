import { BadEvent, messageOf } from "../core/errors.ts";
import { field, type Json, type JsonObject } from "../core/json.ts";
import { parseSentJson } from "./sent-json.ts";

export interface SelfDescribing {
  /** The name in its schema: `add_to_cart` in `iglu:com.acme/add_to_cart/jsonschema/1-0-0`. */
  name: string;
  data: Json;
}

/** The event in `ue_pr` or `ue_px`. */
export function selfDescribingEvent(payload: JsonObject): SelfDescribing {
  const wrapped = embedded(payload, "ue_pr", "ue_px");
  if (wrapped === undefined) throw new BadEvent("A self-describing event needs ue_pr or ue_px.");
  return unwrap(field(wrapped, "data"), "The self-describing event");
}

/** The entities in `co` or `cx`, as lists by schema name. */
export function entitiesOf(payload: JsonObject): Map<string, Json[]> {
  const entities = new Map<string, Json[]>();
  const wrapped = embedded(payload, "co", "cx");
  if (wrapped === undefined) return entities;
  const list = field(wrapped, "data");
  if (!Array.isArray(list)) throw new BadEvent('The entities need a "data" that is a list.');
  for (const entity of list) {
    const { name, data } = unwrap(entity, "An entity");
    if (!entities.get(name)?.push(data)) entities.set(name, [data]);
  }
  return entities;
}

function embedded(payload: JsonObject, plainKey: string, base64Key: string): Json | undefined {
  const key = payload[plainKey] ? plainKey : base64Key;
  const text = payload[key];
  if (!text) return undefined;
  if (typeof text !== "string") return text;
  try {
    return parseSentJson(key === plainKey ? text : Buffer.from(text, "base64url").toString());
  } catch (error) {
    throw new BadEvent(`The parameter ${key} does not hold JSON: ${messageOf(error)}`);
  }
}

function unwrap(value: Json, what: string): SelfDescribing {
  const schema = field(value, "schema");
  const name = typeof schema === "string" ? /^iglu:[^/]+\/([^/]+)\//.exec(schema)?.[1] : undefined;
  if (name === undefined)
    throw new BadEvent(`${what} needs a schema such as iglu:com.acme/name/jsonschema/1-0-0.`);
  return { name, data: field(value, "data") ?? {} };
}
