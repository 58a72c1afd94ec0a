import { z } from "zod";
import { audienceVerdict, count, flag, jsonByName, profile, profiles, text, texts } from "./answer-parts.ts";

const edits = z.object({ added: texts, edited: texts, removed: texts });

/** The answers of `query-operations.ts`. */
export const QUERY_ANSWERS = {
  Preview: z.union([
    z.object({
      chosen: z.object({ profile, audiences: z.array(audienceVerdict) }).nullable(),
      sample: z.object({
        size: count,
        isEveryone: flag,
        profiles,
        audiences: z.array(z.object({ name: text, members: count, membersNow: count.nullable() })),
      }),
    }),
    z.object({ problem: z.object({ line: count, message: text }) }),
  ]),
  Query: z.object({
    entity: text.optional().describe("The type, if the rows are entities"),
    count: count.describe("How many profiles or entities match, whatever the limit"),
    rows: z.array(jsonByName).describe("Each has `id` and the chosen columns"),
    percentiles: z.record(text, jsonByName).optional().describe("By column, and then by percentage"),
  }),
  Comparison: z.object({
    profiles: count,
    edits: z.object({
      settings: edits,
      attributes: edits,
      audiences: edits,
      entities: edits.extend({ rekeyed: texts }),
    }),
    audiences: z.array(
      z.object({ name: text, membersNow: count, members: count, entering: count, leaving: count }),
    ),
    uncounted: z
      .array(z.object({ name: text, entity: text }))
      .describe("The audiences that depend on an entity type which has yet to be built"),
  }),
};
