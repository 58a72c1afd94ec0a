import { z } from "zod";

const BAD_CONSENT =
  'The body needs an "identifier", a "purpose" and "granted", such as {"identifier": "email:a@b.c", "purpose": "email", "granted": false}.';

/** The bodies of `action-operations.ts`. */
export const ACTION_BODIES = {
  Statement: z.object(
    { identifier: z.string(BAD_CONSENT), purpose: z.string(BAD_CONSENT), granted: z.boolean(BAD_CONSENT) },
    BAD_CONSENT,
  ),
};
