import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { UUID } from "../../core/identity/identifier.ts";
import type { Engine } from "../../engine/engine.ts";
import { BACKED_UP, Conflict } from "../../engine/engine.ts";
import { BadRequest, textOf } from "../../protocols/request.ts";
import { parseBody } from "../collect/body-readers.ts";
import { whenAbandoned } from "../http/abandonment.ts";
import type { Admission } from "../http/admission.ts";
import { takes } from "../http/inputs.ts";
import { sendLines } from "../http/json-lines.ts";
import type { Report } from "../monitoring/fault-log.ts";

const text = z.string();
const header = z.object({
  ...{ backstitchBackup: z.number(), id: text, startedAt: text },
  filed: z.object({
    namespace: text.regex(UUID),
    types: z.array(z.object({ name: text, from: text })),
    ignored: z.array(text),
  }),
});
const rows = z.array(z.tuple([z.enum(BACKED_UP), text.regex(/^[ -~]+$/), text.min(1), text]));

interface ById {
  Params: { id: string };
}

/** What `backup` and `restore` call, under `/api`. */
export function backupRoutes(
  app: FastifyInstance,
  { backUp, restorer }: Engine,
  admission: Admission,
  report: Report,
): void {
  // A POST, so that a read-only key cannot carry off the whole store in one call.
  app.post("/backup", async (_, reply) => {
    if (await restorer.isUnfinished())
      throw new Conflict("A restore into this store is unfinished, so a backup would not be whole.");
    return sendLines(reply, backUp(whenAbandoned(reply)), report);
  });

  app.post("/restores", takes({ body: "raw" }), ({ raw }) =>
    admission.withBody(raw, (body) => restorer.begin(read(header, textOf(body)))),
  );
  app.post<ById>("/restores/:id/rows", takes({ body: "raw" }), ({ raw, params }) =>
    admission.withBody(raw, (body) => restorer.add(params.id, read(rows, textOf(body)))),
  );
  app.post<ById>("/restores/:id/finish", async ({ params }) => {
    await restorer.finish(params.id);
    return { success: true };
  });
}

function read<Content>(schema: z.ZodType<Content>, body: string): Content {
  const { data } = schema.safeParse(parseBody(body));
  if (data === undefined) throw new BadRequest("The body is not part of a Backstitch backup.");
  return data;
}
