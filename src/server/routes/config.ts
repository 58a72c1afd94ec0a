import type { FastifyInstance } from "fastify";
import { definitionsText, VOCABULARY } from "../../core/config/drafts.ts";
import { RIGHTS } from "../../core/config/keys.ts";
import { wantedTypes } from "../../core/entities/entity.ts";
import type { Engine } from "../../engine/engine.ts";
import { route } from "../http/route.ts";

/** Shows the configuration without its secrets. */
export function configRoute(app: FastifyInstance, engine: Engine, isDemo: boolean): void {
  route(app, "getConfig", ({ request: { caller } }) => {
    const { config } = engine;
    const { identity, definitions, actions, sources, appIds } = config;
    return {
      access: caller.rights.length === RIGHTS.length ? "all" : "read",
      key: caller,
      isDemo,
      timezone: config.timezone,
      sources: sources ? [...sources.values()] : null,
      snowplowAppIds: appIds ? [...appIds] : null,
      identity: {
        types: identity.types.map(({ name, kind, limit }) => ({ name, kind, limit })),
        ignore: identity.ignored,
      },
      audiences: [{ name: undefined, definitions }, ...definitions.entityTypes].flatMap((owner) =>
        owner.definitions.audiences.map(({ name, condition }) => ({ name, condition, entity: owner.name })),
      ),
      entities: wantedTypes(config).map((type) => ({
        name: type.name,
        key: type.edition.rule.source,
        attributes: type.definitions.attributes.map(({ name }) => name),
        isBuilding: config.building.includes(type),
      })),
      actions: actions.map(({ summary, entityType }) => ({ ...summary, entity: entityType })),
      definitions: definitionsText(config),
      vocabulary: VOCABULARY,
    };
  });
}
