import type { FastifyInstance } from "fastify";
import { encodeCursor } from "../../api/parameters.ts";
import { MAX_PURPOSE_LENGTH } from "../../core/consent/sdk-fields.ts";
import { quote } from "../../core/errors.ts";
import type { Engine } from "../../engine/engine.ts";
import { BadRequest } from "../../protocols/request.ts";
import { whenAbandoned } from "../http/abandonment.ts";
import { NotFound } from "../http/failures.ts";
import { route } from "../http/route.ts";
import { named, noProfile, requireAudience } from "./not-found.ts";

/** Consent, the firings of actions, and their webhook deliveries. */
export function actionRoutes(app: FastifyInstance, engine: Engine): void {
  const { firings, deliveries, runs, consent } = engine;

  route(app, "stateConsent", async ({ body }) => {
    const { identity } = engine.config;
    const identifier = identity.parse(body.identifier);
    const purpose = body.purpose.trim().toLowerCase();
    if (identifier === undefined) {
      const types = identity.types.map(({ name }) => name).join(", ");
      throw new BadRequest(
        `${quote(body.identifier)} is not an identifier. Write type:value, with one of the types ${types}.`,
      );
    }
    if (purpose === "" || purpose.length > MAX_PURPOSE_LENGTH)
      throw new BadRequest(`A purpose has 1 to ${MAX_PURPOSE_LENGTH} characters.`);
    await consent.state(identifier, purpose, body.granted);
    return { success: true };
  });

  route(app, "listFirings", async ({ query }) => {
    const { items, next } = await firings.list(query);
    return { firings: items, next: encodeCursor(next) };
  });

  route(app, "listRecords", async ({ params: { ref }, query }) => {
    const { items, next, suppressed } = (await engine.firingsOf(ref, query)) ?? noProfile(engine, ref);
    return { firings: items, next: encodeCursor(next), suppressed };
  });

  route(app, "getResults", ({ params: { name }, reply }) =>
    engine.results(named("action", engine.config.actions, name), whenAbandoned(reply)),
  );

  route(app, "fire", async (call) => {
    const action = named("action", engine.config.actions, call.params.name);
    const { audience, run, dryRun, cursor } = call.body;
    requireAudience(engine, audience);
    const { next, ...counts } = await runs.advance(action, { action: action.name, audience, run }, cursor, {
      isDry: dryRun,
    });
    return { ...counts, next: encodeCursor(next) };
  });

  route(app, "listDeliveries", async ({ query }) => {
    const { items, next, ...totals } = await deliveries.failures(query);
    return { deliveries: items, next: encodeCursor(next), ...totals };
  });

  route(app, "retryDelivery", async ({ params: { id } }) => {
    if (!(await deliveries.retry(id)))
      throw new NotFound(`No delivery ${quote(id)} is waiting. It may have succeeded.`);
    return { success: true };
  });

  route(app, "retryDeliveries", async ({ query }) => ({
    success: true,
    count: await deliveries.retryAll(query),
  }));
}
