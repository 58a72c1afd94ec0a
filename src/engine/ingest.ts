import { BadEvent } from "../core/errors.ts";
import type { Arrival, Event } from "../core/event.ts";
import { type Admitted, admit } from "./admit.ts";
import type { Context } from "./context.ts";
import type { Filer } from "./filer.ts";
import { type Filing, filingsInTurn } from "./filing.ts";
import type { RejectedLog, Rejection } from "./rejected.ts";
import { mustWait, myTurnAgain } from "./turns.ts";

/** An event's identifiers and rows, or its rejection, in memory. */
const EVENT_OVERHEAD_BYTES = 512;

/** An event that is older than this when it arrives is history. */
const NEWS_MS = 86_400_000;

export interface Receipt {
  /** Stored or excluded. */
  accepted: number;
  rejected: { index: number; reason: string }[];
  /** The event that a decision is asked for, if it was stored. */
  asked?: Admitted;
}

type Hold = (bytes: number) => void;

/** An event from a file, which may be in the store already. */
export interface Candidate extends Pick<Event, "id" | "event"> {
  filing: Filing;
}

interface Sorted {
  filings: Filing[];
  candidates: Candidate[];
  rejections: (Rejection & { index: number })[];
  excluded: number;
  asked?: Admitted;
}

/** Takes a request's events from the door to the disk, and counts what became of them. */
export class Ingest {
  readonly counts = { stored: 0, excluded: 0, rejected: 0 };
  /** Junk values met, by identifier type. */
  readonly junk = new Map<string, number>();
  readonly #context: Context;
  readonly #filer: Filer;
  readonly #rejected: RejectedLog;

  constructor(context: Context, filer: Filer, rejected: RejectedLog) {
    this.#context = context;
    this.#filer = filer;
    this.#rejected = rejected;
  }

  /**
   * Resolves once the good events are durable. `hold` is told of the memory that they take until then.
   * `askedBy` goes with the one event of a request for a decision.
   */
  receive(
    arrivals: Arrival[],
    receivedAt: number,
    hold?: Hold,
    askedBy?: Event["askedBy"],
  ): Promise<Receipt> {
    hold?.(arrivals.length * EVENT_OVERHEAD_BYTES);
    // Two functions, so that the parsed events are freed before the wait for the disk.
    return this.#sort(arrivals, receivedAt, hold, askedBy).then(this.#store);
  }

  /** Like `receive`, for drafts that are history. Only the filings that `sift` returns are written. */
  async receiveHistory(
    arrivals: Arrival[],
    receivedAt: number,
    hold: Hold,
    sift: (candidates: Candidate[]) => Promise<Filing[]>,
  ): Promise<Receipt> {
    hold(arrivals.length * EVENT_OVERHEAD_BYTES);
    const sorted = await this.#sort(arrivals, receivedAt, hold);
    return this.#store({ ...sorted, filings: await sift(sorted.candidates) });
  }

  /** Keeps a body that could not be read at all. */
  async reject(rejection: Rejection): Promise<void> {
    await this.#rejected.add([rejection]);
    this.counts.rejected++;
  }

  async #sort(
    arrivals: Arrival[],
    receivedAt: number,
    hold?: Hold,
    askedBy?: Event["askedBy"],
  ): Promise<Sorted> {
    const sorted: Sorted = { filings: [], candidates: [], rejections: [], excluded: 0 };
    const filingOf = filingsInTurn();
    for (const [index, { read, raw, position = index }] of arrivals.entries()) {
      if (index > 0 && mustWait()) await myTurnAgain();
      try {
        const draft = read();
        const admitted = admit(draft, this.#context.config, this.#countJunk);
        if (admitted) {
          const { event, identifiers } = admitted;
          if (draft.isHistory || receivedAt - event.time > NEWS_MS) event.importedAt = receivedAt;
          if (askedBy) {
            event.askedBy = askedBy;
            sorted.asked = admitted;
          }
          const filing = filingOf(event, identifiers, position, draft.statedTime);
          hold?.(filing.encoded.length);
          sorted.filings.push(filing);
          if (draft.isHistory) sorted.candidates.push({ id: event.id, event: event.event, filing });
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

  readonly #store = async ({ filings, rejections, excluded, asked }: Sorted): Promise<Receipt> => {
    const rejected = rejections.map(({ index, reason }) => ({ index, reason }));
    await Promise.all([this.#filer.file(filings), this.#rejected.add(rejections.splice(0))]);
    this.counts.stored += filings.length;
    this.counts.excluded += excluded;
    this.counts.rejected += rejected.length;
    return { accepted: filings.length + excluded, rejected, ...(asked && { asked }) };
  };

  readonly #countJunk = (type: string): void => {
    this.junk.set(type, (this.junk.get(type) ?? 0) + 1);
  };
}
