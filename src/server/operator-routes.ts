import type { FastifyInstance, FastifyRequest } from "fastify";
import { quote } from "../core/errors.ts";
import { field } from "../core/json.ts";
import type { Engine } from "../engine/engine.ts";
import { explain } from "../engine/insight/explain.ts";
import type { Correction } from "../engine/links.ts";
import { listAudit } from "../engine/operator/audit.ts";
import { Conflict, Missing, type Pair } from "../engine/operator/corrections.ts";
import { BadRequest, textOf } from "../protocols/request.ts";
import type { Admission } from "./admission.ts";
import { type ByRef, noProfile } from "./api-routes.ts";
import { encodeCursor, readAt, readPage } from "./query.ts";
import { parseBody } from "./readings.ts";

/** Explaining, correcting and erasing, under `/api`. */
export function operatorRoutes(app: FastifyInstance, engine: Engine, admission: Admission): void {
  const { context, profiles, corrections, eraser } = engine;

  app.get<ByRef>("/profiles/:ref/explain", async ({ params: { ref }, query }) => {
    const at = readAt(query);
    return (await explain(context, profiles, ref, at)) ?? noProfile(engine, ref, at);
  });

  app.delete<ByRef>("/profiles/:ref", async ({ params: { ref } }) => ({
    success: true,
    id: (await eraser.erase(profiles, ref)) ?? noProfile(engine, ref),
  }));

  const withPair = (request: FastifyRequest, act: (pair: Pair) => Promise<unknown>): Promise<unknown> =>
    admission.withBody(
      request.raw,
      async (body) => (await act(readPair(engine, textOf(body)))) ?? { success: true },
    );
  const foresee = async (correction: Correction, pair: Pair): Promise<object> => {
    try {
      const people = await corrections.foresee(correction, pair);
      const found = await Promise.all(people.map((person) => profiles.observe(person, {})));
      return { profiles: found.flatMap((observation) => observation?.profile ?? []), refusal: null };
    } catch (error) {
      if (error instanceof Conflict || error instanceof Missing)
        return { profiles: [], refusal: error.message };
      throw error;
    }
  };
  for (const correction of ["merge", "unlink"] as const) {
    app.post(`/${correction}s`, (request) => withPair(request, (pair) => corrections.make(correction, pair)));
    app.post(`/${correction}s/preview`, (request) => withPair(request, (pair) => foresee(correction, pair)));
    app.delete(`/${correction}s`, (request) =>
      withPair(request, (pair) => corrections.undo(correction, pair)),
    );
  }

  app.get("/audit", async ({ query }) => {
    const { items, next } = await listAudit(context, readPage(query));
    return { audit: items, next: encodeCursor(next) };
  });
}

function readPair({ config: { identity } }: Engine, body: string): Pair {
  const texts = field(parseBody(body), "identifiers");
  if (!Array.isArray(texts) || texts.length !== 2)
    throw new BadRequest('The body needs two "identifiers", such as ["user_id:1", "user_id:2"].');
  const [a, b] = texts.map((text) => {
    const identifier = typeof text === "string" ? identity.parse(text) : undefined;
    if (identifier !== undefined) return identifier;
    const types = identity.types.map(({ name }) => name).join(", ");
    throw new BadRequest(
      `${quote(text)} is not an identifier. Write type:value, with one of the types ${types}.`,
    );
  }) as Pair;
  if (a === b) throw new BadRequest("The two identifiers are the same.");
  return [a, b];
}
