import type { Config } from "../core/config/config.ts";
import { BadEvent } from "../core/errors.ts";
import type { Arrival } from "../core/event.ts";
import { admit } from "./admit.ts";
import type { Filing } from "./commit.ts";
import type { Filer } from "./filer.ts";
import { encodeEvent } from "./queue-rows.ts";
import type { RejectedLog, Rejection } from "./rejected.ts";
import { mustWait, myTurnAgain } from "./turns.ts";

/** An event's identifiers and rows, or its rejection, in memory. */
const EVENT_OVERHEAD_BYTES = 512;

export interface Receipt {
  /** Stored or excluded. */
  accepted: number;
  rejected: { index: number; reason: string }[];
}

interface Sorted {
  filings: Filing[];
  rejections: (Rejection & { index: number })[];
  excluded: number;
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

  /** Resolves once the good events are durable. `hold` is told of the memory that they take until then. */
  receive(arrivals: Arrival[], receivedAt: number, hold?: (bytes: number) => void): Promise<Receipt> {
    hold?.(arrivals.length * EVENT_OVERHEAD_BYTES);
    // Two functions, so that the parsed events are freed before the wait for the disk.
    return this.#sort(arrivals, receivedAt, hold).then(this.#store);
  }

  /** Keeps a body that could not be read at all. */
  async reject(rejection: Rejection): Promise<void> {
    await this.#rejected.add([rejection]);
    this.counts.rejected++;
  }

  async #sort(arrivals: Arrival[], receivedAt: number, hold?: (bytes: number) => void): Promise<Sorted> {
    const sorted: Sorted = { filings: [], rejections: [], excluded: 0 };
    for (const [index, { read, raw, position = index }] of arrivals.entries()) {
      if (mustWait()) await myTurnAgain();
      try {
        const admitted = admit(read(), this.#config, this.#countJunk);
        if (admitted) {
          const encoded = encodeEvent(admitted.event, position);
          hold?.(encoded.length);
          sorted.filings.push({ identifiers: admitted.identifiers, encoded });
        } else {
          sorted.excluded++;
        }
      } catch (error) {
        if (!(error instanceof BadEvent)) throw error;
        sorted.rejections.push({ index, reason: error.message, receivedAt, raw });
      }
    }
    return sorted;
  }

  readonly #store = async ({ filings, rejections, excluded }: Sorted): Promise<Receipt> => {
    const rejected = rejections.map(({ index, reason }) => ({ index, reason }));
    await Promise.all([this.#filer.file(filings), this.#rejected.add(rejections.splice(0))]);
    this.counts.stored += filings.length;
    this.counts.excluded += excluded;
    this.counts.rejected += rejected.length;
    return { accepted: filings.length + excluded, rejected };
  };

  readonly #countJunk = (type: string): void => {
    this.junk.set(type, (this.junk.get(type) ?? 0) + 1);
  };
}
