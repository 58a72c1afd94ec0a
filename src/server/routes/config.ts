import type { FastifyInstance } from "fastify";
import { definitionsText, parseDefinitions, VOCABULARY } from "../../core/config/drafts.ts";
import { YamlProblem } from "../../core/config/yaml.ts";
import { TooCostly } from "../../core/expression/budget.ts";
import { field, type Json } from "../../core/json.ts";
import type { Engine } from "../../engine/engine.ts";
import { BadRequest } from "../../protocols/request.ts";
import { whenAbandoned } from "../http/abandonment.ts";
import { type AccessOf, keyOf } from "../http/authorization.ts";
import { takes } from "../http/inputs.ts";

const MAX_DRAFT_CHARACTERS = 64 * 2 ** 10;

interface Parts {
  accessOf: AccessOf;
  isDemo: boolean;
}

/** What the server is set to do, with no secret in it; and trying something else. Under `/api`. */
export function configRoutes(app: FastifyInstance, engine: Engine, { accessOf, isDemo }: Parts): void {
  app.get("/config", async (request) => {
    const { config } = engine;
    const { identity, definitions, actions, sources, appIds } = config;
    return {
      access: accessOf(keyOf(request)),
      isDemo,
      timezone: config.timezone,
      sources: sources ? [...sources.values()] : null,
      snowplowAppIds: appIds ? [...appIds] : null,
      identity: {
        types: identity.types.map(({ name, kind, limit }) => ({ name, kind, limit })),
        ignore: identity.ignored,
      },
      audiences: definitions.audiences.map(({ name, condition }) => ({ name, condition })),
      actions: actions.map(({ name, summary, webhook }) => ({
        name,
        ...summary,
        hasWebhook: webhook !== undefined,
      })),
      definitions: definitionsText(config),
      vocabulary: VOCABULARY,
    };
  });

  app.post("/preview", takes({ body: ["definitions", "profile"] }), async (request, reply) => {
    const abandoned = whenAbandoned(reply);
    const body = (request.body ?? null) as Json;
    const [text, ref] = [field(body, "definitions"), field(body, "profile")];
    if (
      typeof text !== "string" ||
      text.length > MAX_DRAFT_CHARACTERS ||
      (ref !== null && typeof ref !== "string")
    )
      throw new BadRequest('The body needs "definitions", up to 64 KB of YAML, and may name a "profile".');
    try {
      return await engine.preview(parseDefinitions(text, engine.config), ref ?? undefined, abandoned);
    } catch (error) {
      if (error instanceof TooCostly) return { problem: { line: 1, message: error.message } };
      if (!(error instanceof YamlProblem)) throw error;
      return { problem: { line: error.line, message: error.detail } };
    }
  });
}
