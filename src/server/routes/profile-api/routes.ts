import { randomUUID } from "node:crypto";
import type { FastifyInstance } from "fastify";
import { quote } from "../../../core/errors.ts";
import type { Engine } from "../../../engine/engine.ts";
import type { AccessOf } from "../../http/authorization.ts";
import { NotFound, Unauthorized } from "../../http/failures.ts";
import { takes } from "../../http/inputs.ts";
import { noProfile } from "../profiles.ts";
import { Parameters } from "./parameters.ts";
import { RESOURCES } from "./resources.ts";

const ERROR_CODES: Record<number, string> = {
  400: "invalid_request_error",
  401: "authentication_error",
  404: "not_found",
  429: "rate_limit_error",
};

/** Segment's names for the identifier types that are called otherwise here. */
const OUR_TYPES = new Map([
  ["ios.id", "device_id"],
  ["android.id", "device_id"],
  ["ios.idfa", "advertising_id"],
  ["android.idfa", "advertising_id"],
]);

/** Segment's Profile API, under `/v1/spaces`. There is one space, and it answers to any id. */
export function profileApiRoutes(app: FastifyInstance, engine: Engine, accessOf: AccessOf): void {
  app.addHook("onRequest", async ({ headers }, reply) => {
    reply.headers({ "cache-control": "no-store", "request-id": randomUUID() });
    if (accessOf(basicUserOf(headers.authorization))) return;
    reply.header("www-authenticate", 'Basic realm="Backstitch"');
    throw new Unauthorized(
      "Send the secret key, or a read-only key, as the Basic user name, with no password.",
    );
  });

  // A failure is judged and logged like any other, and only its problem document is put in Segment's shape.
  app.addHook("preSerialization", async (_, reply, body: { detail?: string }) => {
    if (reply.statusCode < 400) return body;
    reply.type("application/json; charset=utf-8");
    return { error: { code: ERROR_CODES[reply.statusCode] ?? "api_error", message: body.detail } };
  });

  app.setNotFoundHandler(({ method, url }) => {
    const names = Object.keys(RESOURCES).join(", ");
    throw new NotFound(
      `There is no ${method} ${quote(url.split("?")[0])}. A profile of the collection "users" has: ${names}.`,
    );
  });

  for (const [name, { query: known, read }] of Object.entries(RESOURCES)) {
    app.get<{ Params: { space: string; ref: string } }>(
      `/:space/collections/users/profiles/:ref/${name}`,
      takes({ query: known, repeatable: ["include", "exclude"] }),
      async ({ params, query }) => {
        const ref = params.ref.replace(/^[^:]+/, (type) => OUR_TYPES.get(type) ?? type);
        const profile = (await engine.profiles.read(ref)) ?? noProfile(engine, ref);
        const url = `${app.prefix}/${encodeURIComponent(params.space)}/collections/users/profiles/${profile.id}/${name}`;
        return read({ engine, profile, parameters: new Parameters(query), url });
      },
    );
  }
}

function basicUserOf(authorization: string = ""): string {
  const [, encoded = ""] = /^Basic +(\S+)$/i.exec(authorization) ?? [];
  // At the last colon, since a key may hold one.
  return Buffer.from(encoded, "base64")
    .toString()
    .replace(/:[^:]*$/, "");
}
