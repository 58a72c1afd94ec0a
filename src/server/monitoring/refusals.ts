import type { FastifyInstance } from "fastify";
import type { Answers } from "../../api/answers.ts";
import { isoTime } from "../../core/timestamp.ts";
import { BadRequest, TooLarge } from "../../protocols/request.ts";
import { BadEncoding, Overloaded, RejectedAlone, SnowplowClosed, Unauthorized } from "../http/failures.ts";

type Refusal = NonNullable<Answers["Status"]["refusals"]>[number];
type Cause = Refusal["cause"];

/** A class comes before the class that it extends. */
const CAUSES = [
  [SnowplowClosed, "snowplow_closed"],
  [Unauthorized, "write_key"],
  [TooLarge, "too_large"],
  [BadEncoding, "bad_encoding"],
  [BadRequest, "bad_body"],
  [Overloaded, "overloaded"],
] as const;

/** Counts the trackers' requests that were refused whole. Nothing of a request is kept, since anyone may have sent it. */
export class Refusals {
  readonly #byCause = new Map<Cause, Refusal>();
  readonly #clock: () => number;

  constructor(clock: () => number) {
    this.#clock = clock;
  }

  watch(tracking: FastifyInstance): void {
    tracking.addHook("onError", (_request, _reply, error, done) => {
      const original = error.cause instanceof TooLarge ? error.cause : error;
      if (!(error instanceof RejectedAlone))
        this.note(CAUSES.find(([kind]) => original instanceof kind)?.[1] ?? "server_fault");
      done();
    });
  }

  note(cause: Cause): void {
    this.#byCause.set(cause, { cause, count: this.countOf(cause) + 1, lastAt: isoTime(this.#clock()) });
  }

  countOf(cause: Cause): number {
    return this.#byCause.get(cause)?.count ?? 0;
  }

  list(): Refusal[] {
    return [...this.#byCause.values()];
  }
}
