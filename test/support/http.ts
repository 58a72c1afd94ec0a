import { type IncomingMessage, request } from "node:http";
import { json } from "node:stream/consumers";
import { SECRET_KEY } from "./server.ts";

/** For tens of thousands of requests, where `fetch` is too slow. With a body, it is a POST. */
export async function call(url: string, body?: object) {
  const options = { method: body ? "POST" : "GET", headers: { authorization: `Bearer ${SECRET_KEY}` } };
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    request(url, options, resolve)
      .on("error", reject)
      .end(body && JSON.stringify(body));
  });
  return { status: response.statusCode, headers: response.headers, body: await json(response) };
}
