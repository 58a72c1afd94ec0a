import { randomUUID } from "node:crypto";
import type { FastifyInstance } from "fastify";
import { z } from "zod";
import type { Engine, ImportCounts, PreparedEvents } from "../../engine/engine.ts";
import { piecesOf, RECORD_FORMATS } from "../../protocols/file-rows.ts";
import { BadRequest, checkBatchSize } from "../../protocols/request.ts";
import { bulkReader } from "../collect/body-readers.ts";
import type { Collector } from "../collect/collector.ts";
import type { Admission } from "../http/admission.ts";
import { takes } from "../http/inputs.ts";

/** An id for the import, and what a reader of CSV needs to know of the configuration. */
export interface ImportStart {
  id: string;
  timezone: string;
  identifierTypes: { name: string; from: string }[];
  propertyNames: string[];
  traitNames: string[];
}

export interface RowsAnswer extends ImportCounts {
  /** `row` counts the body's lines from 0. */
  rejected: { row: number; reason: string }[];
}

const rowsQuery = z.object({ format: z.enum(RECORD_FORMATS), sequence: z.coerce.number().int().min(0) });

/** What `import` calls, under `/api`. */
export function importRoutes(
  app: FastifyInstance,
  engine: Engine,
  admission: Admission,
  collector: Collector,
): void {
  app.post("/imports", async (): Promise<ImportStart> => {
    const { timezone, identity, propertyNames, traitNames } = engine.config;
    const identifierTypes = identity.types.map(({ name, from }) => ({ name, from }));
    return { id: randomUUID(), timezone, identifierTypes, propertyNames, traitNames };
  });

  app.post<{ Params: { id: string } }>(
    "/imports/:id/rows",
    takes({ query: Object.keys(rowsQuery.shape), body: "raw" }),
    async (request): Promise<RowsAnswer> => {
      const { data } = rowsQuery.safeParse(request.query);
      if (!data)
        throw new BadRequest(`Give a format (${RECORD_FORMATS.join(" or ")}) and a sequence (0, 1, 2…).`);
      const reader = bulkReader(engine.config, { protocol: "file", format: data.format });
      const turn = { importId: request.params.id, sequence: data.sequence };
      const { rejected, ...counts } = await admission.withBody(request.raw, (body, hold) =>
        engine.importer.add(
          turn,
          preparedPieces(body, (bytes) => collector.prepare(bytes, reader, hold)),
        ),
      );
      return { ...counts, rejected: rejected.map(({ index, reason }) => ({ row: index, reason })) };
    },
  );
}

/** Each is prepared while the one before it is stored. */
async function* preparedPieces(
  body: Buffer,
  prepare: (bytes: Uint8Array) => Promise<PreparedEvents>,
): AsyncGenerator<PreparedEvents> {
  let ready: PreparedEvents | undefined;
  let events = 0;
  for (const { bytes, firstRow } of piecesOf(body)) {
    const preparing = prepare(bytes);
    // Its failure is thrown below, unless storing fails first.
    preparing.catch(() => {});
    if (ready) yield ready;
    ready = await preparing;
    events += ready.encodedEvents.length + ready.rejections.length + ready.excluded;
    checkBatchSize(events, 0);
    for (const rejection of ready.rejections) rejection.index += firstRow;
  }
  if (ready) yield ready;
}
