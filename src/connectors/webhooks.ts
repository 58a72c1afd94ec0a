import { createHmac } from "node:crypto";
import { type IncomingMessage, request as plainRequest } from "node:http";
import { request as secureRequest } from "node:https";
import { messageOf } from "../core/errors.ts";
import type { Failure, SendWebhook } from "../engine/engine.ts";

const GONE = 410;

/**
 * Makes one attempt at a webhook, signed as Standard Webhooks specifies. No error message includes the URL, which may
 * be a secret.
 */
export const sendWebhook: SendWebhook = (
  { url, method, headers: own, secrets, timeoutMs },
  id,
  body,
  signal,
) => {
  const timestamp = Math.floor(Date.now() / 1000);
  const signatures = secrets.map(
    (secret) => `v1,${createHmac("sha256", secret).update(`${id}.${timestamp}.${body}`).digest("base64")}`,
  );
  const headers = {
    // Node would send the body of a DELETE with no length, which a receiver takes for no body.
    ...(body && { "content-type": "application/json", "content-length": Buffer.byteLength(body) }),
    "user-agent": "Backstitch",
    ...own,
    "webhook-id": id,
    "webhook-timestamp": timestamp,
    ...(secrets.length > 0 && { "webhook-signature": signatures.join(" ") }),
  };
  return new Promise((resolve) => {
    const send = url.protocol === "https:" ? secureRequest : plainRequest;
    const request = send(url, { method, headers, signal }, (response) => {
      response.on("error", () => {}).resume();
      resolve(failureOf(response));
    });
    // The timeout also ends an answer whose body never finishes.
    const timer = setTimeout(
      () => request.destroy(new Error(`no answer in ${timeoutMs / 1000} s`)),
      timeoutMs,
    );
    request.on("close", () => clearTimeout(timer));
    request.on("error", (error: NodeJS.ErrnoException) =>
      resolve({ error: `The request failed: ${error.code ?? messageOf(error)}.` }),
    );
    request.end(body);
  });
};

function failureOf({ statusCode = 0, headers }: IncomingMessage): Failure | undefined {
  if (statusCode >= 200 && statusCode < 300) return undefined;
  const wait = headers["retry-after"] ?? "";
  const retryAfterMs = /^\d+$/.test(wait) ? Number(wait) * 1000 : Date.parse(wait) - Date.now();
  const hint = statusCode >= 300 && statusCode < 400 ? " Redirects are not followed." : "";
  return {
    error: `The endpoint answered ${statusCode}.${hint}`,
    status: statusCode,
    retryAfterMs: retryAfterMs || undefined,
    isFinal: statusCode === GONE,
  };
}
