import type { FastifyInstance } from "fastify";
import type { Config } from "../../core/config/config.ts";
import type { Identifier } from "../../core/identity/identifier.ts";
import { field, isObject, type Json } from "../../core/json.ts";
import type { Claim, Engine } from "../../engine/engine.ts";
import { BadRequest, textOf } from "../../protocols/request.ts";
import { segmentMessage } from "../../protocols/segment.ts";
import type { Admission, Hold } from "../http/admission.ts";
import { Unauthorized } from "../http/failures.ts";
import { route } from "../http/route.ts";
import { userIdIn } from "../http/tokens.ts";
import { keyOutsideBody, sourceOf } from "../http/write-keys.ts";
import { parseBody, withWriteKey } from "./body-readers.ts";
import { type Collector, refuseIfSingleAndBad } from "./collector.ts";

/** What a browser may ask with only a write key. It can claim to be anyone, unless it has a signed token. */
export function publicRoutes(
  app: FastifyInstance,
  engine: Engine,
  collector: Collector,
  admission: Admission,
): void {
  route(app, "publicProfile", async ({ request, reply }) => {
    const { config } = engine;
    reply.header("cache-control", "no-store");
    const body = await admission.withBody(request.raw, async (bytes) => parseBody(textOf(bytes)), {
      isUrgent: true,
    });
    sourceOf(config, keyOutsideBody(request) ?? field(body, "writeKey"));
    const claim = await claimIn(body, config);
    if (!claim.device && !claim.account)
      throw new BadRequest('The body needs an "anonymousId" that is no junk, or a "token".');
    const { attributes } = await engine.ownView(claim);
    const shown = config.definitions.attributes.filter(({ isPublic }) => isPublic);
    return { attributes: Object.fromEntries(shown.map(({ name }) => [name, attributes[name] ?? null])) };
  });

  route(app, "publicDecide", async ({ request, reply }) => {
    const { config } = engine;
    reply.header("cache-control", "no-store");
    // A rejected event is kept as it was sent, and the token must not be.
    const reader = withWriteKey(config, keyOutsideBody(request), (sent, delivery) => [
      segmentMessage(isObject(sent) && "token" in sent ? { ...sent, token: null } : sent, delivery),
    ]);
    const decide = async (bytes: Buffer, hold: Hold): Promise<{ name: string; payload: Json }[]> => {
      // Without a token_secret, a field called `token` means nothing here, and trackers may send one.
      const claim = config.tokenSecret === undefined ? undefined : await senderOf(bytes, config);
      const prepared = await collector.prepare(bytes, reader, hold, claim?.account ? "signed" : "public");
      const { profile, actions: fired } = await engine.decide(prepared, refuseIfSingleAndBad);
      const actions = config.actions.filter(
        ({ name, isPublic, isPersonal }) =>
          isPublic && (claim?.account || !isPersonal) && fired.some((each) => each.name === name),
      );
      // The payload is computed again, because the recorded one is of the whole profile.
      const seen =
        claim?.account && actions.some(({ isPersonal }) => isPersonal)
          ? await engine.ownView(claim)
          : profile;
      if (!seen) return [];
      const scope = { profile: seen, now: engine.clock(), event: prepared.asked?.event };
      const entities = await engine.entitiesFor(actions, scope);
      return actions.map(({ name, payload }) => ({ name, payload: payload({ ...scope, entities }) }));
    };
    return { actions: await admission.withBody(request.raw, decide, { isUrgent: true }) };
  });
}

async function senderOf(event: Buffer, config: Config): Promise<Claim> {
  const body = parseBody(textOf(event));
  const claim = await claimIn(body, config);
  if (claim.account && claim.account !== identifierOf("user_id", field(body, "userId"), config))
    throw new Unauthorized("The event's userId is not the token's sub.");
  return claim;
}

async function claimIn(body: Json, config: Config): Promise<Claim> {
  const token = field(body, "token");
  const account =
    token === null ? undefined : identifierOf("user_id", await userIdIn(token, config.tokenSecret), config);
  if (token !== null && !account) throw new Unauthorized("The token's sub is not a user id.");
  return { device: identifierOf("anonymous_id", field(body, "anonymousId"), config), account };
}

function identifierOf(type: string, value: Json, { identity }: Config): Identifier | undefined {
  return typeof value === "string" || typeof value === "number"
    ? identity.parse(`${type}:${value}`)
    : undefined;
}
