import { z } from "zod";
import { UUID } from "../core/identity/identifier.ts";
import { BACKED_UP } from "../core/store.ts";
import { ACTION_BODIES } from "./action-bodies.ts";
import { version } from "./parameters.ts";
import { QUERY_BODIES } from "./query-bodies.ts";

const BAD_PAIR = 'The body needs two "identifiers", such as ["user_id:1", "user_id:2"].';
const BAD_BACKUP = "The body is not part of a Backstitch backup.";

/** The route checks each identifier, because only the configuration knows the identifier types. */
const identifier = z.unknown().meta({ type: "string", description: "`type:value`" });
const identifiers = z.array(identifier, BAD_PAIR).length(2, BAD_PAIR);
const backupText = z.string(BAD_BACKUP);

/** The JSON bodies that the server validates, by their names in the OpenAPI document. */
export const BODIES = {
  ...ACTION_BODIES,
  ...QUERY_BODIES,
  Pair: z.object({ identifiers }, BAD_PAIR),
  Correction: z.object({ identifiers, version }, BAD_PAIR),
  BackupHeader: z.object(
    {
      backstitchBackup: z.number(BAD_BACKUP),
      id: backupText,
      startedAt: backupText,
      filed: z.object(
        {
          namespace: backupText.refine((text) => UUID.test(text), BAD_BACKUP),
          types: z.array(z.object({ name: backupText, from: backupText }, BAD_BACKUP), BAD_BACKUP),
          ignored: z.array(backupText, BAD_BACKUP),
        },
        BAD_BACKUP,
      ),
    },
    BAD_BACKUP,
  ),
  /** Each row is a table, a partition, a key and a value. */
  BackupRows: z.array(
    z.tuple(
      [z.enum(BACKED_UP, BAD_BACKUP), backupText.regex(/^[ -~]+$/), backupText.min(1), backupText],
      BAD_BACKUP,
    ),
    BAD_BACKUP,
  ),
};

export type Bodies = { [Name in keyof typeof BODIES]: z.output<(typeof BODIES)[Name]> };
