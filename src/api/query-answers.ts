import { z } from "zod";
import { audienceVerdict, count, flag, profile, profiles, text } from "./answer-parts.ts";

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
};
