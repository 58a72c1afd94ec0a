import type { FastifyInstance } from "fastify";
import type { Answers } from "../../api/answers.ts";
import type { Bodies } from "../../api/bodies.ts";
import { encodeCursor } from "../../api/parameters.ts";
import { quote } from "../../core/errors.ts";
import type { Correction, Engine } from "../../engine/engine.ts";
import { Conflict, Missing, type Pair } from "../../engine/engine.ts";
import { BadRequest } from "../../protocols/request.ts";
import { route } from "../http/route.ts";

/** Merging and unlinking by hand, and the audit log that records it. */
export function correctionRoutes(app: FastifyInstance, engine: Engine): void {
  for (const correction of ["merge", "unlink"] as const) {
    route(app, correction, async ({ body, request }) => {
      await engine.corrections.make(correction, readPair(engine, body), request.caller.name, body.version);
      return { success: true };
    });
    route(app, `${correction}Undo`, async ({ body, request }) => {
      await engine.corrections.undo(correction, readPair(engine, body), request.caller.name);
      return { success: true };
    });
    route(app, `${correction}Preview`, ({ body }) => preview(engine, correction, readPair(engine, body)));
  }

  route(app, "listAudit", async ({ query }) => {
    const { items, next } = await engine.audit(query);
    return { audit: items, next: encodeCursor(next) };
  });
}

async function preview(
  { corrections, profiles }: Engine,
  correction: Correction,
  pair: Pair,
): Promise<Answers["Foresight"]> {
  try {
    const { people, ...rest } = await corrections.foresee(correction, pair);
    const found = await Promise.all(people.map((person) => profiles.observe(person, {})));
    return { profiles: found.flatMap((observation) => observation?.profile ?? []), refusal: null, ...rest };
  } catch (error) {
    if (error instanceof Conflict || error instanceof Missing)
      return { profiles: [], refusal: error.message };
    throw error;
  }
}

function readPair({ config: { identity } }: Engine, { identifiers }: Bodies["Pair"]): Pair {
  const [a, b] = identifiers.map((text) => {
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
