import { randomUUID } from "node:crypto";
import type { FastifyInstance } from "fastify";
import type { Answers } from "../../../api/answers.ts";
import { PROFILE_API_OPERATIONS } from "../../../api/profile-api-operations.ts";
import { quote } from "../../../core/errors.ts";
import type { Engine } from "../../../engine/engine.ts";
import { type CallerOf, requireRights } from "../../http/authorization.ts";
import { NotFound, Unauthorized } from "../../http/failures.ts";
import { type Call, route } from "../../http/route.ts";
import { noProfile } from "../not-found.ts";
import { events, externalIds, metadata, type Subject, traits } from "./resources.ts";

const ERROR_CODES: Record<number, string> = {
  400: "invalid_request_error",
  401: "authentication_error",
  403: "authentication_error",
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
export function profileApiRoutes(app: FastifyInstance, engine: Engine, callerOf: CallerOf): void {
  app.addHook("onRequest", async ({ headers }, reply) => {
    reply.headers({ "cache-control": "no-store", "request-id": randomUUID() });
    const caller = callerOf(basicUserOf(headers.authorization));
    if (caller) return requireRights(caller, ["read"]);
    reply.header("www-authenticate", 'Basic realm="Backstitch"');
    throw new Unauthorized(
      "Send the secret key, or a read-only key, as the Basic user name, with no password.",
    );
  });

  // A failure gets its status and its log line like any other. Only its body is rewritten, into Segment's shape.
  app.addHook("preSerialization", async (_, reply, body: Answers["Problem"]) => {
    if (reply.statusCode < 400) return body;
    reply.type("application/json; charset=utf-8");
    return {
      error: { code: ERROR_CODES[reply.statusCode] ?? "api_error", message: body.detail },
    } satisfies Answers["SegmentError"];
  });

  app.setNotFoundHandler(({ method, url }) => {
    const names = Object.values(PROFILE_API_OPERATIONS)
      .map(({ path }) => path.split("/").at(-1))
      .join(", ");
    throw new NotFound(
      `There is no ${method} ${quote(url.split("?")[0])}. A profile of the collection "users" has: ${names}.`,
    );
  });

  const find = async ({
    params,
    request,
  }: Pick<Call<"getSegmentTraits">, "params" | "request">): Promise<Subject> => {
    const ref = params.ref.replace(/^[^:]+/, (type) => OUR_TYPES.get(type) ?? type);
    const profile = (await engine.profiles.read(ref)) ?? noProfile(engine, ref);
    const pattern = request.routeOptions.url as string;
    const url = pattern.replace(":ref", profile.id).replace(":space", encodeURIComponent(params.space));
    return { engine, profile, url };
  };
  route(app, "getSegmentTraits", async (call) => traits(await find(call), call.query));
  route(app, "getSegmentExternalIds", async (call) => externalIds(await find(call), call.query));
  route(app, "getSegmentEvents", async (call) => events(await find(call), call.query));
  route(app, "getSegmentMetadata", async (call) => metadata(await find(call)));
}

function basicUserOf(authorization: string = ""): string {
  const [, encoded = ""] = /^Basic +(\S+)$/i.exec(authorization) ?? [];
  // The user name ends at the last colon, because a key may contain one.
  return Buffer.from(encoded, "base64")
    .toString()
    .replace(/:[^:]*$/, "");
}
