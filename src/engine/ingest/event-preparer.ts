import type { Config } from "../../core/config/config.ts";
import { type EntityType, wantedTypes } from "../../core/entities/entity.ts";
import { BadEvent } from "../../core/errors.ts";
import type { Arrival, Event } from "../../core/event.ts";
import type { EncodedEvent } from "../storage/event-encoder.ts";
import { encoderForRun } from "./encoded-event.ts";
import { type NormalizedEvent, normalizeEvent } from "./normalize-event.ts";
import type { Rejection } from "./rejected.ts";

/** An event that is older than this when it arrives is history. */
const MAX_LIVE_AGE_MS = 86_400_000;
/** Each key in a list costs about as much to store as an event does, and far less to send. */
const MAX_LISTED_KEYS = 100_000;

/** An event from a file, which may be in the store already. */
export interface Candidate extends Pick<Event, "id" | "event"> {
  encodedEvent: EncodedEvent;
}

/** What is to become of a request's events. */
export interface PreparedEvents {
  encodedEvents: EncodedEvent[];
  /** For a file's events, this has one for each encoded event. */
  candidates: Candidate[];
  rejections: (Rejection & { index: number })[];
  excluded: number;
  /** Junk values met, by identifier type. */
  junk: Map<string, number>;
  /** The event that a decision is asked for, if it is to be stored. */
  asked?: NormalizedEvent;
}

/** Validates and encodes one request's events. It needs only the configuration, so any thread can do it. */
export class EventPreparer {
  readonly prepared: PreparedEvents = {
    encodedEvents: [],
    candidates: [],
    rejections: [],
    excluded: 0,
    junk: new Map(),
  };
  readonly #config: Config;
  readonly #receivedAt: number;
  readonly #askedBy: Event["askedBy"];
  readonly #encodeEvent = encoderForRun();
  readonly #entityTypes: EntityType[];
  #listedKeys = 0;

  constructor(config: Config, receivedAt: number, askedBy?: Event["askedBy"]) {
    this.#config = config;
    this.#receivedAt = receivedAt;
    this.#askedBy = askedBy;
    this.#entityTypes = wantedTypes(config);
  }

  /** Returns the encoded event, or undefined if the event is rejected or excluded. */
  add(arrival: Arrival, index: number): EncodedEvent | undefined {
    try {
      return this.#prepare(arrival, index);
    } catch (error) {
      if (!(error instanceof BadEvent)) throw error;
      const { raw, row = index } = arrival;
      this.prepared.rejections.push({ index: row, reason: error.message, receivedAt: this.#receivedAt, raw });
      return undefined;
    }
  }

  #prepare({ read, position }: Arrival, index: number): EncodedEvent | undefined {
    const { prepared } = this;
    const draft = read();
    const normalized = normalizeEvent(draft, this.#config, this.#countJunk);
    if (!normalized) return void prepared.excluded++;
    const { event, identifiers } = normalized;
    for (const { edition } of this.#entityTypes) {
      const listed = Math.max(edition.keysOf(event).length - 1, 0);
      if (this.#listedKeys + listed > MAX_LISTED_KEYS)
        throw new BadEvent("The request's lists name over 100,000 entities. Send fewer events at a time.");
      this.#listedKeys += listed;
    }
    if (draft.isHistory || this.#receivedAt - event.time > MAX_LIVE_AGE_MS)
      event.importedAt = this.#receivedAt;
    if (this.#askedBy) {
      event.askedBy = this.#askedBy;
      prepared.asked = normalized;
    }
    const encodedEvent = this.#encodeEvent(event, identifiers, position ?? index, draft.statedTime);
    // A file's row with no time of its own may be of any age. It counts as old, so it cannot bring back an erased person.
    if (draft.isHistory && encodedEvent.datedAt >= this.#receivedAt) encodedEvent.datedAt = 0;
    prepared.encodedEvents.push(encodedEvent);
    if (draft.isHistory) prepared.candidates.push({ id: event.id, event: event.event, encodedEvent });
    return encodedEvent;
  }

  readonly #countJunk = (type: string): void => {
    this.prepared.junk.set(type, (this.prepared.junk.get(type) ?? 0) + 1);
  };
}
