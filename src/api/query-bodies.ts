import { z } from "zod";

const MAX_DRAFT_CHARACTERS = 64 * 2 ** 10;

const BAD_DRAFT = 'The body needs "definitions", up to 64 KB of YAML, and may name a "profile".';

/** The bodies of `query-operations.ts`. */
export const QUERY_BODIES = {
  Draft: z.object(
    { definitions: z.string(BAD_DRAFT).max(MAX_DRAFT_CHARACTERS), profile: z.string(BAD_DRAFT).nullish() },
    BAD_DRAFT,
  ),
};
