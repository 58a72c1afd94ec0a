import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { Webhook } from "standardwebhooks";
import { onTestFinished } from "vitest";

export const SIGNING_SECRET = `whsec_${Buffer.from("a signing secret, only for tests").toString("base64")}`;

/** Long enough for a shared store to hand a killed worker's shards to another. */
export const EVENTUALLY = { timeout: 90_000, interval: 50 };

type Answer = (response: ServerResponse, attempt: number) => unknown;

/** Webhook endpoints on loopback, by name. Those with no answer given say 200. */
export async function startReceiver(answers: Record<string, Answer> = {}) {
  const requests = [];
  const at = (name: string) => requests.filter((request) => request.name === name);
  const server = createServer(async (request, response) => {
    const name = request.url.slice(1).split("?")[0];
    const body = await text(request).catch(() => undefined);
    if (body === undefined) return;
    // It throws on a bad signature, which fails the run.
    const message = new Webhook(SIGNING_SECRET).verify(body, request.headers as Record<string, string>);
    requests.push({ name, id: request.headers["webhook-id"], arrivedAt: Date.now(), message });
    (answers[name] ?? (() => response.end()))(response, at(name).length);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const { port } = server.address() as AddressInfo;
  return {
    at,
    webhook: (path: string, more = {}) => ({
      ...{ url: `http://127.0.0.1:${port}/${path}`, secret: SIGNING_SECRET },
      ...more,
    }),
  };
}
