import type { Config } from "../../core/config/config.ts";
import type { Arrival, Event } from "../../core/event.ts";
import { shouldYield, yieldToReads } from "../../util/scheduler.ts";
import { HISTORY_LANE, type Pacer } from "../jobs/pacer.ts";
import type { EncodedEvent } from "../storage/event-encoder.ts";
import { EventPreparer, type PreparedEvents } from "./event-preparer.ts";
import type { EventWriter } from "./event-writer.ts";
import type { RejectedLog, Rejection } from "./rejected.ts";

/** Roughly the memory that an event takes besides its text: its identifiers and rows, or its rejection. */
export const EVENT_OVERHEAD_BYTES = 512;

export interface Receipt extends Pick<PreparedEvents, "asked"> {
  /** How many events were stored, excluded, or dropped as replays of erased ones. */
  accepted: number;
  rejected: { index: number; reason: string }[];
}

export interface IngestParts {
  /** A reload replaces it, so it is read anew each time. */
  readonly config: Config;
}

/** Prepares and stores a request's events, and counts what became of them. */
export class Ingest {
  readonly counts = { stored: 0, excluded: 0, rejected: 0 };
  /** Junk values met, by identifier type. */
  readonly junk = new Map<string, number>();
  readonly #parts: IngestParts;
  readonly #eventWriter: EventWriter;
  readonly #rejected: RejectedLog;
  readonly #pacer: Pacer;

  constructor(parts: IngestParts, eventWriter: EventWriter, rejected: RejectedLog, pacer: Pacer) {
    this.#pacer = pacer;
    this.#parts = parts;
    this.#eventWriter = eventWriter;
    this.#rejected = rejected;
  }

  /** Resolves once the good events are durable. */
  receive(arrivals: Arrival[], receivedAt: number, askedBy?: Event["askedBy"]): Promise<Receipt> {
    // These are two functions so that the parsed events are freed before the wait for the disk.
    return this.prepare(arrivals, receivedAt, askedBy).then(this.store);
  }

  /** `askedBy` is set if the request asks for a decision. `hold` is told how much memory each encoded event takes. */
  async prepare(
    arrivals: Iterable<Arrival>,
    receivedAt: number,
    askedBy?: Event["askedBy"],
    hold?: (bytes: number) => void,
  ): Promise<PreparedEvents> {
    const preparer = new EventPreparer(this.#parts.config, receivedAt, askedBy);
    let index = 0;
    for (const arrival of arrivals) {
      if (index > 0 && shouldYield()) await yieldToReads();
      const encodedEvent = preparer.add(arrival, index++);
      if (encodedEvent) hold?.(encodedEvent.encoded.length);
    }
    return preparer.prepared;
  }

  readonly store = async ({
    encodedEvents,
    rejections,
    excluded,
    junk,
    asked,
  }: PreparedEvents): Promise<Receipt> => {
    const rejected = rejections.map(({ index, reason }) => ({ index, reason }));
    for (const [type, count] of junk) this.junk.set(type, (this.junk.get(type) ?? 0) + count);
    // Someone is waiting for a decision's answer, so it is never slowed.
    if (!asked && this.#pacer.isPacing) await this.#pacer.admit(encodedEvents.map(this.#laneOf));
    const written = this.#eventWriter.write(encodedEvents);
    await (rejected.length > 0 ? Promise.all([written, this.#rejected.add(rejections.splice(0))]) : written);
    this.counts.stored += encodedEvents.length;
    this.counts.excluded += excluded;
    this.counts.rejected += rejected.length;
    return { accepted: encodedEvents.length + excluded, rejected, asked };
  };

  /** Keeps a body that could not be read at all. */
  async reject(rejection: Rejection): Promise<void> {
    await this.#rejected.add([rejection]);
    this.counts.rejected++;
  }

  readonly #laneOf = ({ origin, name }: EncodedEvent): string => {
    if (origin !== "live") return HISTORY_LANE;
    return this.#parts.config.vocabulary.names.has(name) ? name : "";
  };
}
