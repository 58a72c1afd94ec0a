// The schemas that the answers of several subjects are made of.
import { z } from "zod";
import type { Json } from "../core/json.ts";

export const json = z.unknown() as z.ZodType<Json, Json>;
export const text = z.string();
export const texts = z.array(text);
export const flag = z.boolean();
export const count = z.int().min(0);
export const time = text.meta({ format: "date-time" });
export const jsonByName = z.record(text, json);
export const countsByName = z.record(text, count);
export const next = text.nullable().describe("The cursor of the next page, or null after the last page");

export const profile = z.object({
  id: text.meta({ format: "uuid" }),
  identifiers: z.array(z.object({ type: text, value: text, shared: flag })),
  traits: jsonByName,
  attributes: jsonByName,
  consent: z.record(text, json).describe("True or false, for each purpose that has a statement"),
  entities: jsonByName
    .optional()
    .describe("The key of the person's entity, by type. Absent if no type is configured."),
  audiences: texts,
  eventCount: count,
  firstSeen: time,
  lastSeen: time,
});
export const profiles = z.array(profile);

export const audienceVerdict = z.object({
  name: text,
  member: flag,
  condition: text,
  terms: z.array(z.object({ expression: text, value: json, values: jsonByName })),
});

export const entityName = z.object({ type: text, key: text });
export const entity = entityName.extend({
  traits: jsonByName,
  attributes: jsonByName,
  audiences: texts,
  eventCount: count,
  firstSeen: time.nullable().describe("Null if only its traits are left"),
  lastSeen: time.nullable(),
});
