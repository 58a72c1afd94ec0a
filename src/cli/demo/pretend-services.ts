import { hash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { field, type Json } from "../../core/json.ts";
import { BLOCKED_ADDRESS, CLOSED_ADDRESSES } from "./shop-events.ts";

const BLOCKED_HASH = hash("sha256", BLOCKED_ADDRESS);

interface Mail {
  template: string;
  to: string;
}

/** A mail service and an ad service for the demo to send to. They listen on loopback, and pass nothing on. */
export async function startPretendServices(
  onMail: (mail: Mail) => void,
): Promise<{ url: string; stop(): void }> {
  const statusFor = (request: string, body: Json): number => {
    switch (request) {
      case "POST /mail/send": {
        const [template, to] = [field(body, "template"), field(body, "to")];
        if (typeof template !== "string" || typeof to !== "string") return 400;
        if (CLOSED_ADDRESSES.includes(to)) return 410;
        onMail({ template, to });
        return 202;
      }
      case "POST /ads/list": {
        const users = field(body, "users");
        return Array.isArray(users) && users.every((user) => field(user, "email") !== BLOCKED_HASH)
          ? 200
          : 422;
      }
      case "DELETE /ads/list":
      case "POST /mail/forget":
        return 200;
      default:
        return 404;
    }
  };
  const server = createServer(async (request, response) => {
    const body = (await json(request).catch(() => null)) as Json;
    response.writeHead(statusFor(`${request.method} ${request.url}`, body)).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    stop: () => server.close().closeAllConnections(),
  };
}
