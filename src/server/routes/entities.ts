import type { FastifyInstance } from "fastify";
import { encodeCursor } from "../../api/parameters.ts";
import type { EntityName } from "../../core/entities/ids.ts";
import { quote } from "../../core/errors.ts";
import type { Engine } from "../../engine/engine.ts";
import { NotFound } from "../http/failures.ts";
import { route } from "../http/route.ts";
import { entityTypeNamed } from "./not-found.ts";

/** Finding, reading and erasing an entity. A key is trimmed, as it is in an event. */
export function entityRoutes(app: FastifyInstance, engine: Engine): void {
  const { entities } = engine;
  route(app, "searchEntities", async ({ query: { value } }) => ({
    entities: await entities.search(value.trim()),
  }));

  route(app, "getEntity", async (call) => {
    const type = entityTypeNamed(engine, call.params.type);
    return (await entities.read(type, call.params.key.trim(), call.query.at)) ?? noEntity(call.params);
  });

  route(app, "listEntityEvents", async (call) => {
    const type = entityTypeNamed(engine, call.params.type);
    const { at, limit, cursor } = call.query;
    const page = { limit, cursor, until: (at ?? Number.POSITIVE_INFINITY) + 1 };
    const { items, next } =
      (await entities.events(type, call.params.key.trim(), page)) ?? noEntity(call.params);
    return { events: items, next: encodeCursor(next) };
  });

  route(app, "listEntityPeople", async (call) => {
    const type = entityTypeNamed(engine, call.params.type);
    const { items, next } =
      (await entities.people(type, call.params.key.trim(), call.query)) ?? noEntity(call.params);
    return { profiles: items, next: encodeCursor(next) };
  });

  route(app, "explainEntity", async (call) => {
    const type = entityTypeNamed(engine, call.params.type);
    const audiences = await entities.explain(type, call.params.key.trim(), call.query.at);
    return { audiences: audiences ?? noEntity(call.params) };
  });

  route(app, "listEntityRecords", async (call) => {
    const type = entityTypeNamed(engine, call.params.type);
    const id = (await entities.idOf(type, call.params.key.trim())) ?? noEntity(call.params);
    const { items, next, suppressed } = await engine.records.of([id], call.query);
    return { firings: items, next: encodeCursor(next), suppressed };
  });

  route(app, "previewEntityErasure", async (call) => {
    const type = entityTypeNamed(engine, call.params.type);
    return (await entities.previewErasure(type, call.params.key.trim())) ?? noEntity(call.params);
  });

  route(app, "eraseEntity", async ({ params: { type, key }, request: { caller } }) => {
    return {
      success: (await engine.eraseEntity({ type, key: key.trim() }, caller.name)) || noEntity({ type, key }),
    };
  });
}

function noEntity({ type, key }: EntityName): never {
  throw new NotFound(`No entity of the type ${quote(type)} has the key ${quote(key)}.`);
}
