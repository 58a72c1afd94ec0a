import { randomUUID } from "node:crypto";
import type { FastifyInstance } from "fastify";
import { z } from "zod";
import type { Engine } from "../engine/engine.ts";
import { type ImportCounts, Importer } from "../engine/import/importer.ts";
import { fileArrivals, RECORD_FORMATS } from "../protocols/file-rows.ts";
import { BadRequest } from "../protocols/request.ts";
import type { Admission } from "./admission.ts";

/** An id for the import, and what a reader of CSV needs to know of the configuration. */
export interface ImportStart {
  id: string;
  timezone: string;
  identifierTypes: { name: string; from: string }[];
  propertyNames: string[];
}

export interface RowsAnswer extends ImportCounts {
  /** `row` counts the body's lines from 0. */
  rejected: { row: number; reason: string }[];
}

const rowsQuery = z.object({ format: z.enum(RECORD_FORMATS), sequence: z.coerce.number().int().min(0) });

/** What `import` calls, under `/api`. */
export function importRoutes(app: FastifyInstance, engine: Engine, admission: Admission): void {
  const importer = new Importer(engine.context, engine.ingest);

  app.post("/imports", async (): Promise<ImportStart> => {
    const { timezone, identity, propertyNames } = engine.config;
    const identifierTypes = identity.types.map(({ name, from }) => ({ name, from }));
    return { id: randomUUID(), timezone, identifierTypes, propertyNames };
  });

  app.post<{ Params: { id: string } }>("/imports/:id/rows", ({ raw, params, query }) =>
    admission.withBody(raw, async (body, hold): Promise<RowsAnswer> => {
      const { data } = rowsQuery.safeParse(query);
      if (!data)
        throw new BadRequest(`Give a format (${RECORD_FORMATS.join(" or ")}) and a sequence (0, 1, 2…).`);
      const now = engine.clock();
      const arrivals = fileArrivals(body, data.format, now, engine.config.sources);
      const turn = { importId: params.id, sequence: data.sequence };
      const { rejected, ...counts } = await importer.add(turn, arrivals, now, hold);
      return {
        ...counts,
        rejected: rejected.map(({ index, reason }) => ({ row: arrivals[index]?.row as number, reason })),
      };
    }),
  );
}
