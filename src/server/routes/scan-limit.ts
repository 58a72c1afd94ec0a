import type { FastifyReply } from "fastify";
import { Overloaded } from "../http/failures.ts";

/** The console runs up to three at once, which leaves room for a few exports. */
const MAX_SCANS = 6;

/** Each query or export holds rows in memory, and they all share one thread, so more at once would only be slower. */
export class ScanLimit {
  #running = 0;

  /** Throws `Overloaded`, or holds a place until the response closes. */
  admit({ raw }: FastifyReply): void {
    if (this.#running >= MAX_SCANS)
      throw new Overloaded(
        `The server is running ${MAX_SCANS} queries and exports already. Try again when one has ended.`,
      );
    if (raw.closed) return;
    this.#running++;
    raw.once("close", () => this.#running--);
  }
}
