import type { IncomingMessage } from "node:http";
import { gunzipSync, inflateSync } from "node:zlib";
import { quote } from "../../core/errors.ts";
import { BadRequest, MAX_BODY_BYTES, TooLarge } from "../../protocols/request.ts";
import { yieldToOthers } from "../../util/scheduler.ts";
import { BadEncoding, Overloaded } from "./failures.ts";

const MAX_PENDING_BYTES = 32 * 2 ** 20;
/** The memory counted for a request besides its body, so that a flood of tiny requests is bounded too. */
const REQUEST_BYTES = 8 * 2 ** 10;
const STALLED_MS = 2000;
/** A request with a larger body yields to other work even if it is urgent. */
const MAX_URGENT_BYTES = 16 * 2 ** 10;

/** These are synchronous, so that in a burst of highly compressed bodies only one is inflated at a time. */
const INFLATERS = new Map([
  ["gzip", gunzipSync],
  ["x-gzip", gunzipSync],
  ["deflate", inflateSync],
]);

/** Counts memory against a request until it is answered. */
export type Hold = (bytes: number) => void;

interface Upload {
  heardAt: number;
  abandon(error: unknown): void;
}

/** Bounds the memory of requests that have begun and are not yet answered. */
export class Admission {
  refused = 0;
  #pendingBytes = 0;
  /** The bodies that are still arriving. The one that has been silent longest comes first. */
  readonly #uploads = new Set<Upload>();

  /** Reads and inflates the request's body, and runs `work` on it. May throw `Overloaded` or `BadRequest` instead. */
  async withBody<Result>(
    request: IncomingMessage,
    work: (body: Buffer, hold: Hold) => Promise<Result>,
    { isUrgent = false } = {},
  ): Promise<Result> {
    let heldBytes = 0;
    let isReleased = false;
    const hold: Hold = (bytes) => {
      // When an import fails, a thread may still be preparing its next piece. Nothing would release that memory.
      if (isReleased) return;
      this.#pendingBytes += bytes;
      heldBytes += bytes;
    };
    // A request is refused only for the memory that other requests hold, so the largest allowed body can get in.
    const claim: Hold = (bytes) => {
      if (this.#pendingBytes - heldBytes > MAX_PENDING_BYTES) throw this.#overloaded();
      hold(bytes);
    };
    try {
      claim(REQUEST_BYTES);
      const sent = await this.#read(request, claim);
      if (!isUrgent || sent.length > MAX_URGENT_BYTES) await yieldToOthers();
      claim(0);
      return await work(inflate(request, sent), hold);
    } catch (error) {
      if (error instanceof Overloaded) this.refused++;
      throw error;
    } finally {
      isReleased = true;
      this.#pendingBytes -= heldBytes;
    }
  }

  /**
   * After a refusal the rest of the body is read and discarded. Closing at once would reset the connection and lose the
   * answer.
   */
  #read(request: IncomingMessage, claim: Hold): Promise<Buffer> {
    if (Number(request.headers["content-length"]) > MAX_BODY_BYTES) throw tooLarge();
    return new Promise((resolve, reject) => {
      const chunks: Buffer[] = [];
      let size = 0;
      const upload: Upload = {
        heardAt: performance.now(),
        abandon: (error) => {
          this.#uploads.delete(upload);
          chunks.length = 0;
          reject(error);
        },
      };
      const onCutOff = (): void => {
        if (this.#uploads.has(upload))
          upload.abandon(new BadRequest("The connection closed before the body ended."));
      };
      this.#uploads.add(upload);
      request.on("data", (chunk: Buffer) => {
        if (!this.#uploads.delete(upload)) return;
        upload.heardAt = performance.now();
        this.#uploads.add(upload);
        try {
          size += chunk.length;
          if (size > MAX_BODY_BYTES) throw tooLarge();
          chunks.push(chunk);
          claim(chunk.length);
        } catch (error) {
          upload.abandon(error);
        }
      });
      request.on("end", () => {
        this.#uploads.delete(upload);
        resolve(Buffer.concat(chunks.splice(0)));
      });
      request.on("close", onCutOff);
      if (request.destroyed) onCutOff();
    });
  }

  /**
   * Makes the error for an overload, and also fails stalled uploads with it. Otherwise a few of them could keep
   * everyone out.
   */
  #overloaded(): Overloaded {
    const error = new Overloaded("The server has too many events waiting to be stored. Try again shortly.");
    for (const upload of this.#uploads) {
      if (performance.now() - upload.heardAt < STALLED_MS) break;
      upload.abandon(error);
    }
    return error;
  }
}

function inflate(request: IncomingMessage, sent: Buffer): Buffer {
  const encoding = request.headers["content-encoding"]?.trim().toLowerCase() || "identity";
  if (encoding === "identity") return sent;
  const inflater = INFLATERS.get(encoding);
  if (!inflater)
    throw new BadEncoding(`The Content-Encoding ${quote(encoding)} is not supported. Use gzip, or none.`);
  try {
    return inflater(sent, { maxOutputLength: MAX_BODY_BYTES });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ERR_BUFFER_TOO_LARGE") throw tooLarge();
    throw new BadEncoding(`The body is not valid ${encoding}: ${(error as Error).message}.`);
  }
}

function tooLarge(): TooLarge {
  return new TooLarge("The body is over 5 MB once inflated. Send smaller batches.");
}
