import { STATUS_CODES } from "node:http";
import type { FastifyReply } from "fastify";
import type { Answers } from "../../api/answers.ts";
import { EntityBuilding, UserError } from "../../core/errors.ts";
import { StoreUnavailable } from "../../core/store.ts";
import { AmbiguousErasure, Conflict, CursorExpired, Missing } from "../../engine/engine.ts";
import { BadRequest, TooLarge } from "../../protocols/request.ts";

const RETRY_AFTER_SECONDS = 1;

export class Unauthorized extends UserError {}
export class Forbidden extends UserError {}
export class NotFound extends UserError {}
export class Overloaded extends UserError {}
export class SnowplowClosed extends Unauthorized {}
/** The body cannot be inflated. */
export class BadEncoding extends BadRequest {}
/** The request was read, but its only event is now among the rejected events. */
export class RejectedAlone extends BadRequest {}

const STATUSES = [
  [TooLarge, 413],
  [BadRequest, 400],
  [Unauthorized, 401],
  [Forbidden, 403],
  [NotFound, 404],
  [Missing, 404],
  [Conflict, 409],
  [CursorExpired, 410],
  [Overloaded, 429],
  [EntityBuilding, 503],
] as const;

/** Answers with an RFC 9457 problem document. Only a `UserError`'s own words reach the caller. */
export function sendFailure(reply: FastifyReply, error: unknown, report: (error: unknown) => void): void {
  const { status, detail } = describe(error);
  if (status >= 500 && !(error instanceof UserError)) report(error);
  if (status === 429 || status === 503) reply.header("retry-after", RETRY_AFTER_SECONDS);
  const title = STATUS_CODES[status] ?? "Error";
  // The Python SDKs read `code` and `message`. Without them, RudderStack's SDK reports a KeyError instead of the cause.
  const forSdks = { code: title.toLowerCase().replaceAll(" ", "_"), message: detail };
  const problem: Answers["Problem"] = {
    type: "about:blank",
    title,
    status,
    detail,
    ...forSdks,
    ...extensionsOf(error),
  };
  reply.code(status).type("application/problem+json").send(problem);
}

function extensionsOf(error: unknown): Pick<Answers["Problem"], "profiles"> {
  return error instanceof AmbiguousErasure ? { profiles: error.profiles } : {};
}

function describe(error: unknown): { status: number; detail: string } {
  for (const [kind, status] of STATUSES) if (error instanceof kind) return { status, detail: error.message };
  if (error instanceof StoreUnavailable) {
    return {
      status: 503,
      detail: "The store is unavailable; the server's log has the cause. Try again shortly.",
    };
  }
  // Fastify's own refusals, such as of a malformed URL.
  const { statusCode = 500, message = "" } = error as { statusCode?: number; message?: string };
  return statusCode < 500
    ? { status: statusCode, detail: message }
    : { status: 500, detail: "The server failed; its log has the cause." };
}
