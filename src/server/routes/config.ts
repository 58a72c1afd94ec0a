import type { FastifyInstance } from "fastify";
import { definitionsText, parseDefinitions, VOCABULARY } from "../../core/config/drafts.ts";
import { YamlProblem } from "../../core/config/yaml.ts";
import { TooCostly } from "../../core/expression/budget.ts";
import type { Engine } from "../../engine/engine.ts";
import { assert } from "../../util/assert.ts";
import { whenAbandoned } from "../http/abandonment.ts";
import { type AccessOf, keyOf } from "../http/authorization.ts";
import { route } from "../http/route.ts";

interface Parts {
  accessOf: AccessOf;
  isDemo: boolean;
}

/** Showing the configuration without its secrets, and trying draft definitions on stored profiles. */
export function configRoutes(app: FastifyInstance, engine: Engine, { accessOf, isDemo }: Parts): void {
  route(app, "getConfig", ({ request }) => {
    const access = accessOf(keyOf(request));
    assert(access, "a request under /api has a key that the server knows");
    const { config } = engine;
    const { identity, definitions, actions, sources, appIds } = config;
    return {
      access,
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

  route(app, "preview", async ({ body, reply }) => {
    try {
      const definitions = parseDefinitions(body.definitions, engine.config);
      return await engine.preview(definitions, body.profile ?? undefined, whenAbandoned(reply));
    } catch (error) {
      if (error instanceof TooCostly) return { problem: { line: 1, message: error.message } };
      if (!(error instanceof YamlProblem)) throw error;
      return { problem: { line: error.line, message: error.detail } };
    }
  });
}
