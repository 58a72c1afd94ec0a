import type { FastifyInstance } from "fastify";
import { BODIES } from "../../api/bodies.ts";
import type { Engine } from "../../engine/engine.ts";
import { Conflict } from "../../engine/engine.ts";
import { textOf } from "../../protocols/request.ts";
import { parseBody } from "../collect/body-readers.ts";
import { whenAbandoned } from "../http/abandonment.ts";
import type { Admission } from "../http/admission.ts";
import { validate } from "../http/inputs.ts";
import { sendLines } from "../http/json-lines.ts";
import { route } from "../http/route.ts";
import type { Report } from "../monitoring/fault-log.ts";

/** What the `backup` and `restore` commands call. */
export function backupRoutes(
  app: FastifyInstance,
  { backUp, restorer }: Engine,
  admission: Admission,
  report: Report,
): void {
  route(app, "backUp", async ({ reply }) => {
    if (await restorer.isUnfinished())
      throw new Conflict("A restore into this store is unfinished, so a backup would not be whole.");
    return sendLines(reply, backUp(whenAbandoned(reply)), report);
  });

  route(app, "beginRestore", ({ request }) =>
    admission.withBody(request.raw, (body) =>
      restorer.begin(validate(BODIES.BackupHeader, parseBody(textOf(body)))),
    ),
  );
  route(app, "restoreRows", ({ request, params }) =>
    admission.withBody(request.raw, (body) =>
      restorer.add(params.id, validate(BODIES.BackupRows, parseBody(textOf(body)))),
    ),
  );
  route(app, "finishRestore", async ({ params }) => {
    await restorer.finish(params.id);
    return { success: true };
  });
}
