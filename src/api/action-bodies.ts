import { z } from "zod";
import { pageCursor } from "./parameters.ts";

const BAD_CONSENT =
  'The body needs an "identifier", a "purpose" and "granted", such as {"identifier": "email:a@b.c", "purpose": "email", "granted": false}.';
const MAX_RUN_CHARACTERS = 200;
const BAD_RUN = `The body needs an "audience", and a "run" of up to ${MAX_RUN_CHARACTERS} characters that names this send.`;

/** The bodies of `action-operations.ts`. */
export const ACTION_BODIES = {
  Statement: z.object(
    { identifier: z.string(BAD_CONSENT), purpose: z.string(BAD_CONSENT), granted: z.boolean(BAD_CONSENT) },
    BAD_CONSENT,
  ),
  SyncDraft: z.object({ draft: z.record(z.string(), z.unknown()).optional() }, "The body is a JSON object."),
  Run: z.object(
    {
      audience: z.string(BAD_RUN),
      run: z.string(BAD_RUN).trim().min(1, BAD_RUN).max(MAX_RUN_CHARACTERS, BAD_RUN),
      dryRun: z.boolean(BAD_RUN).default(false),
      cursor: pageCursor("cursor"),
    },
    BAD_RUN,
  ),
};
