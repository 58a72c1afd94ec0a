import type { FastifyInstance } from "fastify";
import { encodeCursor } from "../../api/parameters.ts";
import { AmbiguousErasure, Conflict, type Engine } from "../../engine/engine.ts";
import { route } from "../http/route.ts";
import { noProfile } from "./not-found.ts";

/** Finding, reading, explaining and erasing a profile. */
export function profileRoutes(app: FastifyInstance, engine: Engine): void {
  route(app, "getProfile", async ({ params: { ref }, query: { at } }) => {
    return (await engine.profiles.read(ref, at)) ?? noProfile(engine, ref, at);
  });

  route(app, "listEvents", async ({ params: { ref }, query: { at, limit, cursor } }) => {
    const until = (at ?? Number.POSITIVE_INFINITY) + 1;
    const { items, next } =
      (await engine.profiles.events(ref, { limit, cursor, until })) ?? noProfile(engine, ref);
    return { events: items, next: encodeCursor(next) };
  });

  route(app, "explainProfile", async ({ params: { ref }, query: { at } }) => {
    return (await engine.explain(ref, at)) ?? noProfile(engine, ref, at);
  });

  route(app, "previewErasure", async ({ params: { ref } }) => {
    const { person, own, shared, beyond, eventCount, version } =
      (await engine.previewErasure(ref)) ?? noProfile(engine, ref);
    return { id: person.id, own, shared: [...new Set([...shared, ...beyond])], eventCount, version };
  });

  route(app, "eraseProfile", async ({ params: { ref }, query: { version }, request: { caller } }) => {
    const id = await engine.erase(ref, { actor: caller.name, version }).catch((error) => {
      const isRevealing = error instanceof AmbiguousErasure && !caller.rights.includes("read");
      throw isRevealing ? new Conflict(error.message) : error;
    });
    return { success: true, id: id ?? noProfile(engine, ref) };
  });

  route(app, "search", async ({ query: { value } }) => {
    engine.checkReady();
    return { profiles: await engine.search(value) };
  });
}
