import { randomUUID } from "node:crypto";
import type { FastifyInstance } from "fastify";
import { wantedTypes } from "../../core/entities/entity.ts";
import type { Engine, PreparedEvents } from "../../engine/engine.ts";
import { piecesOf } from "../../protocols/file-rows.ts";
import { checkBatchSize } from "../../protocols/request.ts";
import { bulkReader } from "../collect/body-readers.ts";
import type { Collector } from "../collect/collector.ts";
import type { Admission } from "../http/admission.ts";
import { route } from "../http/route.ts";

/** What the `import` command calls. */
export function importRoutes(
  app: FastifyInstance,
  engine: Engine,
  admission: Admission,
  collector: Collector,
): void {
  route(app, "beginImport", () => {
    const { timezone, identity, propertyNames, traitNames } = engine.config;
    const identifierTypes = identity.types.map(({ name, from }) => ({ name, from }));
    const entityTypes = wantedTypes(engine.config).map(({ name, edition, traits }) => ({
      name,
      key: edition.rule.source,
      traitsFrom: traits.names === "all" ? [] : [...traits.names],
    }));
    return { id: randomUUID(), timezone, identifierTypes, entityTypes, propertyNames, traitNames };
  });

  route(app, "importRows", async ({ request, params, query: { format, sequence } }) => {
    const reader = bulkReader(engine.config, { protocol: "file", format });
    const position = { importId: params.id, sequence };
    const { rejected, ...counts } = await admission.withBody(request.raw, (body, hold) =>
      engine.importer.add(
        position,
        preparedPieces(body, (bytes) => collector.prepare(bytes, reader, hold)),
      ),
    );
    return { ...counts, rejected: rejected.map(({ index, reason }) => ({ row: index, reason })) };
  });
}

/** Splits a body into pieces, and prepares each piece while the one before it is being stored. */
async function* preparedPieces(
  body: Buffer,
  prepare: (bytes: Uint8Array) => Promise<PreparedEvents>,
): AsyncGenerator<PreparedEvents> {
  let ready: PreparedEvents | undefined;
  let events = 0;
  for (const { bytes, firstRow } of piecesOf(body)) {
    const preparing = prepare(bytes);
    // A failure is thrown by the `await` below. If storing fails first, it must not be left unhandled.
    preparing.catch(() => {});
    if (ready) yield ready;
    ready = await preparing;
    events += ready.encodedEvents.length + ready.rejections.length + ready.excluded;
    checkBatchSize(events, 0);
    for (const rejection of ready.rejections) rejection.index += firstRow;
  }
  if (ready) yield ready;
}
