import type { IncomingMessage } from "node:http";
import { gunzipSync, inflateSync } from "node:zlib";
import { quote } from "../core/errors.ts";
import { BadRequest, MAX_BODY_BYTES, TooLarge } from "../protocols/request.ts";
import { Overloaded } from "./failures.ts";

const MAX_PENDING_BYTES = 32 * 2 ** 20;
/** What a request holds besides its body, so that a flood of tiny ones is bounded too. */
const REQUEST_BYTES = 8 * 2 ** 10;

/** Synchronous, so that a burst of small bombs is inflated one at a time. */
const INFLATERS = new Map([
  ["gzip", gunzipSync],
  ["x-gzip", gunzipSync],
  ["deflate", inflateSync],
]);

const utf8 = new TextDecoder();

/** Bounds the memory of requests that have begun and are not yet answered. */
export class Admission {
  refused = 0;
  #pendingBytes = 0;

  /** Runs `work` on the request's body as text. Throws `Overloaded` or `BadRequest` before it. */
  async withBody<Result>(request: IncomingMessage, work: (body: string) => Promise<Result>): Promise<Result> {
    let heldBytes = 0;
    const hold = (bytes: number): void => {
      if (this.#pendingBytes + bytes > MAX_PENDING_BYTES) {
        this.refused++;
        throw new Overloaded("The server has too many events waiting to be stored. Try again shortly.");
      }
      this.#pendingBytes += bytes;
      heldBytes += bytes;
    };
    try {
      hold(REQUEST_BYTES);
      return await readBody(request, hold).then((sent) => work(utf8.decode(inflate(request, sent, hold))));
    } finally {
      this.#pendingBytes -= heldBytes;
    }
  }
}

/** On a refusal the rest is read and thrown away: closing at once would lose the answer in a reset. */
function readBody(request: IncomingMessage, hold: (bytes: number) => void): Promise<Buffer> {
  if (Number(request.headers["content-length"]) > MAX_BODY_BYTES) throw tooLarge();
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    const onData = (chunk: Buffer): void => {
      try {
        size += chunk.length;
        if (size > MAX_BODY_BYTES) throw tooLarge();
        hold(chunk.length);
        chunks.push(chunk);
      } catch (error) {
        request.off("data", onData);
        chunks.length = 0;
        reject(error);
      }
    };
    const onCutOff = (): void => {
      if (!request.readableEnded) reject(new BadRequest("The connection closed before the body ended."));
    };
    request.on("data", onData).on("close", onCutOff);
    request.on("end", () => resolve(Buffer.concat(chunks.splice(0))));
    if (request.destroyed) onCutOff();
  });
}

function inflate(request: IncomingMessage, sent: Buffer, hold: (bytes: number) => void): Buffer {
  const encoding = request.headers["content-encoding"]?.trim().toLowerCase() || "identity";
  if (encoding === "identity") return sent;
  const inflater = INFLATERS.get(encoding);
  if (!inflater)
    throw new BadRequest(`The Content-Encoding ${quote(encoding)} is not supported. Use gzip, or none.`);
  let body: Buffer;
  try {
    body = inflater(sent, { maxOutputLength: MAX_BODY_BYTES });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ERR_BUFFER_TOO_LARGE") throw tooLarge();
    throw new BadRequest(`The body is not valid ${encoding}: ${(error as Error).message}.`);
  }
  hold(body.length);
  return body;
}

function tooLarge(): TooLarge {
  return new TooLarge("The body is over 5 MB once inflated. Send smaller batches.");
}
