import { z } from "zod";
import { quote } from "../core/errors.ts";
import { isoTimeOrNull, parseTimestamp } from "../core/timestamp.ts";
import { jsonByName } from "./answer-parts.ts";
import { converted, notATime } from "./parameters.ts";

const MAX_DRAFT_CHARACTERS = 64 * 2 ** 10;
const MAX_PROPOSAL_CHARACTERS = 256 * 2 ** 10;
const MAX_EXPRESSION_CHARACTERS = 8 * 2 ** 10;
const MAX_COLUMNS = 200;
const MAX_PERCENTILES = 101;
const MAX_ROWS = 10_000;
const MAX_ROW_IDENTIFIERS = 20;
const DEFAULT_ROWS = 100;

const BAD_DRAFT = 'The body needs "definitions", up to 64 KB of YAML, and may name a "profile".';
const BAD_BODY = "The body must be a JSON object.";
const BAD_DEFINITIONS = '"definitions" is the text of up to 64 KB of YAML, with attributes and audiences.';
const BAD_PROPOSAL = 'The body needs "definitions", up to 256 KB of YAML with attributes and audiences.';
const BAD_WHERE = '"where" is the text of a condition, up to 8 KB.';
const BAD_SELECT = `"select" has up to ${MAX_COLUMNS} columns, each a name and an expression of up to 8 KB: {"email": "traits.email"}.`;
const BAD_LIMIT = '"limit" is a whole number from 0 to 10,000. For more rows, use an export.';
const BAD_PERCENTILES = `"percentiles" is a list of up to ${MAX_PERCENTILES} numbers from 0 to 100.`;
const BAD_ROWS =
  '"rows" is a list of up to 10,000 of {"identifiers": ["user_id:42"], "at": "2026-01-31T09:00:00Z"}.';

const instant = z
  .string({ error: ({ input }) => `"at" is the text of an ISO 8601 time, not ${quote(input)}.` })
  .pipe(
    converted((text) => {
      const time = parseTimestamp(text);
      return time !== undefined && isoTimeOrNull(time) !== null ? time : null;
    }, notATime("at")),
  );

const definitions = z
  .string(BAD_DEFINITIONS)
  .max(MAX_DRAFT_CHARACTERS)
  .optional()
  .describe("YAML that adds to the attributes and audiences in force");
const select = z
  .record(z.string().min(1), z.string(BAD_SELECT).max(MAX_EXPRESSION_CHARACTERS), BAD_SELECT)
  .refine((columns) => Object.keys(columns).length <= MAX_COLUMNS, BAD_SELECT);

const question = {
  entity: z
    .string('"entity" is the name of an entity type.')
    .optional()
    .describe("Ask about the entities of this type, in place of people. Each row's `id` is then a key."),
  definitions,
  where: z.string(BAD_WHERE).max(MAX_EXPRESSION_CHARACTERS).optional(),
  audience: z.string('"audience" is the name of an audience.').optional(),
  select: select
    .refine((columns) => !("id" in columns), 'Every row has the column "id". Give yours another name.')
    .optional()
    .describe("Expressions, by the names of their columns"),
  at: instant.optional().describe("Read as of this ISO 8601 time"),
};

/** The bodies of `query-operations.ts`. */
export const QUERY_BODIES = {
  Draft: z.object(
    { definitions: z.string(BAD_DRAFT).max(MAX_DRAFT_CHARACTERS), profile: z.string(BAD_DRAFT).nullish() },
    BAD_DRAFT,
  ),
  Question: z.object(question, BAD_BODY),
  RankedQuestion: z.object(
    {
      ...question,
      sort: z
        .string('"sort" is the name of a column.')
        .optional()
        .describe("A column, with - first for descending"),
      limit: z.int(BAD_LIMIT).min(0).max(MAX_ROWS).default(DEFAULT_ROWS),
      percentiles: z
        .array(z.number(BAD_PERCENTILES).min(0).max(100), BAD_PERCENTILES)
        .max(MAX_PERCENTILES)
        .optional(),
    },
    BAD_BODY,
  ),
  Moments: z.object(
    {
      definitions,
      select: select.optional().describe("By default, every attribute"),
      rows: z
        .array(
          z.object(
            { identifiers: z.array(z.string(BAD_ROWS), BAD_ROWS).max(MAX_ROW_IDENTIFIERS), at: instant },
            BAD_ROWS,
          ),
          BAD_ROWS,
        )
        .max(MAX_ROWS),
    },
    BAD_ROWS,
  ),
  Proposal: z.object(
    {
      definitions: z
        .string(BAD_PROPOSAL)
        .max(MAX_PROPOSAL_CHARACTERS)
        .describe("YAML that replaces the attributes and audiences in force"),
      settings: jsonByName
        .optional()
        .describe("Replaces timezone, week_starts, retention, consent and entities"),
      keep: z
        .array(z.string())
        .max(MAX_ROWS)
        .optional()
        .describe("What stays as it is in force, such as audiences.vip"),
    },
    BAD_PROPOSAL,
  ),
};
