import type { Config } from "../core/config/config.ts";
import { BadEvent } from "../core/errors.ts";
import type { Arrival } from "../core/event.ts";
import { admit } from "./admit.ts";
import type { Filer, Filing } from "./filer.ts";
import { encodeEvent } from "./queue-rows.ts";
import type { RejectedLog, Rejection } from "./rejected.ts";

/** An event's identifiers and rows, or its rejection, in memory. */
const EVENT_OVERHEAD_BYTES = 512;

export interface Receipt {
  /** Stored or excluded. */
  accepted: number;
  rejected: { index: number; reason: string }[];
}

/** Takes a request's events from the door to the disk, and counts what became of them. */
export class Ingest {
  readonly counts = { stored: 0, excluded: 0, rejected: 0 };
  /** Junk values met, by identifier type. */
  readonly junk = new Map<string, number>();
  readonly #config: Config;
  readonly #filer: Filer;
  readonly #rejected: RejectedLog;

  constructor(config: Config, filer: Filer, rejected: RejectedLog) {
    this.#config = config;
    this.#filer = filer;
    this.#rejected = rejected;
  }

  /**
   * Resolves once the good events are durable, and first tells `hold` the memory that they take until
   * then. It is not `async`, so that the parsed events are freed while it waits.
   */
  receive(arrivals: Arrival[], receivedAt: number, hold?: (bytes: number) => void): Promise<Receipt> {
    const filings: Filing[] = [];
    const rejections: (Rejection & { index: number })[] = [];
    for (const [index, { read, raw }] of arrivals.entries()) {
      try {
        const admitted = admit(read(), this.#config, this.#countJunk);
        if (admitted)
          filings.push({ identifiers: admitted.identifiers, encoded: encodeEvent(admitted.event, index) });
      } catch (error) {
        if (!(error instanceof BadEvent)) throw error;
        rejections.push({ index, reason: error.message, receivedAt, raw });
      }
    }
    hold?.(
      filings.reduce((bytes, { encoded }) => bytes + encoded.length, arrivals.length * EVENT_OVERHEAD_BYTES),
    );
    const rejected = rejections.map(({ index, reason }) => ({ index, reason }));
    const writes = [this.#filer.file(filings), this.#rejected.add(rejections)];
    return this.#acknowledge(writes, filings.length, {
      accepted: arrivals.length - rejected.length,
      rejected,
    });
  }

  /** Keeps a body that could not be read at all. */
  async reject(rejection: Rejection): Promise<void> {
    await this.#rejected.add([rejection]);
    this.counts.rejected++;
  }

  async #acknowledge(writes: Promise<void>[], stored: number, receipt: Receipt): Promise<Receipt> {
    await Promise.all(writes);
    this.counts.stored += stored;
    this.counts.excluded += receipt.accepted - stored;
    this.counts.rejected += receipt.rejected.length;
    return receipt;
  }

  readonly #countJunk = (type: string): void => {
    this.junk.set(type, (this.junk.get(type) ?? 0) + 1);
  };
}
