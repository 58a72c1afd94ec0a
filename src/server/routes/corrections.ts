import type { FastifyInstance, FastifyRequest } from "fastify";
import { quote } from "../../core/errors.ts";
import { field, type Json } from "../../core/json.ts";
import type { Correction, Engine } from "../../engine/engine.ts";
import { Conflict, Missing, type Pair } from "../../engine/engine.ts";
import { BadRequest } from "../../protocols/request.ts";
import { takes } from "../http/inputs.ts";
import { encodeCursor, PAGE_PARAMETERS, readAt, readPage, type WithQuery } from "../http/query.ts";
import { type ByRef, noProfile } from "./profiles.ts";

/** Explaining, correcting and erasing, under `/api`. */
export function operatorRoutes(app: FastifyInstance, engine: Engine): void {
  const { profiles, corrections } = engine;

  app.get<ByRef>("/profiles/:ref/explain", takes({ query: ["at"] }), async ({ params: { ref }, query }) => {
    const at = readAt(query);
    return (await engine.explain(ref, at)) ?? noProfile(engine, ref, at);
  });

  app.delete<ByRef>("/profiles/:ref", async ({ params: { ref } }) => ({
    success: true,
    id: (await engine.erase(ref)) ?? noProfile(engine, ref),
  }));

  const takesPair = takes({ body: ["identifiers"] });
  const withPair = async (
    { body }: FastifyRequest,
    act: (pair: Pair) => Promise<unknown>,
  ): Promise<unknown> => (await act(readPair(engine, (body ?? null) as Json))) ?? { success: true };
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
    app.post(`/${correction}s`, takesPair, (request) =>
      withPair(request, (pair) => corrections.make(correction, pair)),
    );
    app.post(`/${correction}s/preview`, takesPair, (request) =>
      withPair(request, (pair) => foresee(correction, pair)),
    );
    app.delete(`/${correction}s`, takesPair, (request) =>
      withPair(request, (pair) => corrections.undo(correction, pair)),
    );
  }

  app.get<WithQuery>("/audit", takes({ query: PAGE_PARAMETERS }), async ({ query }) => {
    const { items, next } = await engine.audit(readPage(query));
    return { audit: items, next: encodeCursor(next) };
  });
}

function readPair({ config: { identity } }: Engine, body: Json): Pair {
  const texts = field(body, "identifiers");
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
