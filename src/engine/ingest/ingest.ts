import type { Arrival, Event } from "../../core/event.ts";
import { shouldYield, yieldToReads } from "../../util/scheduler.ts";
import type { Context } from "../context.ts";
import { EventPreparer, type PreparedEvents } from "./event-preparer.ts";
import type { EventWriter } from "./event-writer.ts";
import type { RejectedLog, Rejection } from "./rejected.ts";

/** An event's identifiers and rows, or its rejection, in memory. */
export const EVENT_OVERHEAD_BYTES = 512;

export interface Receipt extends Pick<PreparedEvents, "asked"> {
  /** Stored or excluded. */
  accepted: number;
  rejected: { index: number; reason: string }[];
}

/** Takes a request's events from the door to the disk, and counts what became of them. */
export class Ingest {
  readonly counts = { stored: 0, excluded: 0, rejected: 0 };
  /** Junk values met, by identifier type. */
  readonly junk = new Map<string, number>();
  readonly #context: Context;
  readonly #eventWriter: EventWriter;
  readonly #rejected: RejectedLog;

  constructor(context: Context, eventWriter: EventWriter, rejected: RejectedLog) {
    this.#context = context;
    this.#eventWriter = eventWriter;
    this.#rejected = rejected;
  }

  /** Resolves once the good events are durable. */
  receive(arrivals: Arrival[], receivedAt: number, askedBy?: Event["askedBy"]): Promise<Receipt> {
    // Two functions, so that the parsed events are freed before the wait for the disk.
    return this.prepare(arrivals, receivedAt, askedBy).then(this.store);
  }

  /** `askedBy` goes with the one event of a request for a decision. `hold` is told of the memory that they take. */
  async prepare(
    arrivals: Arrival[],
    receivedAt: number,
    askedBy?: Event["askedBy"],
    hold?: (bytes: number) => void,
  ): Promise<PreparedEvents> {
    hold?.(arrivals.length * EVENT_OVERHEAD_BYTES);
    const preparer = new EventPreparer(this.#context.config, receivedAt, askedBy);
    for (const [index, arrival] of arrivals.entries()) {
      if (index > 0 && shouldYield()) await yieldToReads();
      const encodedEvent = preparer.add(arrival, index);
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
    const filed = this.#eventWriter.write(encodedEvents);
    await (rejected.length > 0 ? Promise.all([filed, this.#rejected.add(rejections.splice(0))]) : filed);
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
}
