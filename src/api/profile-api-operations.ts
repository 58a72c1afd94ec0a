// Segment's Profile API. Unlike the rest of the API, it takes an empty parameter for an absent one.
import { z } from "zod";
import { quote, suggest } from "../core/errors.ts";
import { parseTimestamp } from "../core/timestamp.ts";
import type { Operations } from "./operation.ts";
import { converted, limitUpTo, notATime, pageCursor } from "./parameters.ts";

const DEFAULT_TRAITS = 10;
const MAX_TRAITS = 200;
const MAX_ITEMS = 100;

function choice<const Choice extends string>(
  name: string,
  choices: Choice[],
): z.ZodOptional<z.ZodType<Choice | undefined, string>> {
  return converted(
    (text) => (text === "" ? undefined : (choices.find((each) => each === text.toLowerCase()) ?? null)),
    (text) => `${name} cannot be ${quote(text)}. ${suggest(text, choices)}`,
  )
    .meta({ enum: choices })
    .optional();
}

function time(name: string): z.ZodOptional<z.ZodType<number | undefined, string>> {
  return converted((text) => {
    if (text === "") return undefined;
    // The + of a time zone arrives as a space unless it was encoded.
    return parseTimestamp(text) ?? parseTimestamp(text.replace(/ (?=[\d:]+$)/, "+")) ?? null;
  }, notATime(name))
    .optional()
    .describe("An ISO 8601 time");
}

const names = z
  .union([z.string(), z.array(z.string())])
  .transform((given) => {
    const all = [given].flat().flatMap((list) => list.split(","));
    const trimmed = all.map((name) => name.trim()).filter(Boolean);
    return trimmed.length > 0 ? trimmed : undefined;
  })
  .optional()
  .describe("Names with commas between them. The parameter may be repeated.");

const limit = limitUpTo(MAX_ITEMS, MAX_ITEMS).default(MAX_ITEMS);
const next = pageCursor("next");
const alwaysVerbose = z.string().optional().describe("Has no effect: the answer is always verbose");

const PROFILE = "/v1/spaces/:space/collections/users/profiles/:ref";
const READ = {
  method: "GET",
  key: "basicKey",
  repeatable: ["include", "exclude"],
  failures: {
    400: "A bad parameter",
    401: "No key, or a wrong one",
    404: "No such profile",
    503: "The store cannot be read",
  },
} as const;

export const PROFILE_API_OPERATIONS = {
  getSegmentTraits: {
    ...READ,
    path: `${PROFILE}/traits`,
    summary: "A profile's traits, attributes and audiences, as Segment's Profile API gives them",
    query: z.object({
      include: names,
      class: choice("class", ["audience", "computed_trait"]),
      verbose: choice("verbose", ["true", "false"]),
      limit: limitUpTo(MAX_TRAITS, DEFAULT_TRAITS).default(DEFAULT_TRAITS),
      next,
    }),
    answer: "SegmentTraits",
  },
  getSegmentExternalIds: {
    ...READ,
    path: `${PROFILE}/external_ids`,
    summary: "A profile's identifiers, as Segment's Profile API gives them",
    query: z.object({ include: names, verbose: alwaysVerbose, limit, next }),
    answer: "SegmentExternalIds",
  },
  getSegmentEvents: {
    ...READ,
    path: `${PROFILE}/events`,
    summary: "A profile's events, as Segment's Profile API gives them",
    query: z.object({
      include: names,
      exclude: names,
      start: time("start"),
      end: time("end"),
      sort: choice("sort", ["asc", "desc"]),
      limit,
      next,
    }),
    answer: "SegmentEvents",
  },
  getSegmentMetadata: {
    ...READ,
    path: `${PROFILE}/metadata`,
    summary: "A profile's first and last event, as Segment's Profile API gives them",
    query: z.object({ verbose: alwaysVerbose }),
    answer: "SegmentMetadata",
  },
} as const satisfies Operations;
