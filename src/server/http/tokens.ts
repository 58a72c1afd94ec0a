import { errors, jwtVerify } from "jose";
import type { Json } from "../../core/json.ts";
import { Unauthorized } from "./failures.ts";

/** The `sub` of a token that a site's own server has signed. Throws `Unauthorized`. */
export async function userIdIn(token: Json, secret: string | undefined): Promise<Json> {
  if (secret === undefined) throw new Unauthorized("The server has no token_secret, so it takes no token.");
  try {
    const options = { algorithms: ["HS256"], requiredClaims: ["sub", "exp"] };
    return (
      (await jwtVerify(typeof token === "string" ? token : "", Buffer.from(secret), options)).payload.sub ??
      null
    );
  } catch (error) {
    if (!(error instanceof errors.JOSEError)) throw error;
    throw new Unauthorized(
      error instanceof errors.JWTExpired
        ? "The token has expired."
        : `The token is not valid: ${error.message}.`,
    );
  }
}
