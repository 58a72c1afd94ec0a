import { once } from "node:events";
import { createServer, type IncomingHttpHeaders } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";

export interface Request {
  method: string;
  url: URL;
  headers: IncomingHttpHeaders;
  body: string;
}

export type Answer = [status: number, body: string | object, headers?: Record<string, string>];

/** Serves a vendor's API on loopback until the test ends. */
export async function startStandIn(answerTo: (request: Request) => Answer) {
  const requests: (Request & { status: number })[] = [];
  const failures: Answer[] = [];
  const server = createServer(async (incoming, response) => {
    const body = await text(incoming).catch(() => undefined);
    if (body === undefined) return;
    const { method = "", url = "", headers } = incoming;
    const request = { method, url: new URL(url, origin), headers, body };
    const [status, answer, more] = failures.shift() ?? answerTo(request);
    requests.push({ ...request, status });
    const isText = typeof answer === "string";
    response.writeHead(status, { "content-type": isText ? "text/plain" : "application/json", ...more });
    response.end(isText ? answer : JSON.stringify(answer));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return {
    origin,
    requests,
    statuses: () => requests.map(({ status }) => status),
    /** The next request gets this answer, and changes nothing. */
    failOnce: (answer: Answer) => void failures.push(answer),
  };
}

export function hasType({ headers }: Request, type: string) {
  return headers["content-type"]?.split(";")[0].trim().toLowerCase() === type;
}

/** A body of any other type has no fields. */
export function formOf(request: Request) {
  return new URLSearchParams(hasType(request, "application/x-www-form-urlencoded") ? request.body : "");
}

/** Undefined if the text is not JSON. */
export function jsonIn(sent: string | null): unknown {
  try {
    return JSON.parse(sent ?? "");
  } catch {
    return undefined;
  }
}
