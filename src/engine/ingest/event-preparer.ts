import type { Config } from "../../core/config/config.ts";
import { BadEvent } from "../../core/errors.ts";
import type { Arrival, Event } from "../../core/event.ts";
import { type EncodedEvent, encoderForRun } from "./encoded-event.ts";
import { admit, type NormalizedEvent } from "./normalize-event.ts";
import type { Rejection } from "./rejected.ts";

/** An event that is older than this when it arrives is history. */
const NEWS_MS = 86_400_000;

/** An event from a file, which may be in the store already. */
export interface Candidate extends Pick<Event, "id" | "event"> {
  filing: EncodedEvent;
}

/** What is to become of a request's events. */
export interface PreparedEvents {
  filings: EncodedEvent[];
  /** For a file's events, one for each filing. */
  candidates: Candidate[];
  rejections: (Rejection & { index: number })[];
  excluded: number;
  /** Junk values met, by identifier type. */
  junk: Map<string, number>;
  /** The event that a decision is asked for, if it is to be stored. */
  asked?: NormalizedEvent;
}

/** Sorts one request's events. It needs only the configuration, so any thread can do it. */
export class EventPreparer {
  readonly sorted: PreparedEvents = {
    filings: [],
    candidates: [],
    rejections: [],
    excluded: 0,
    junk: new Map(),
  };
  readonly #config: Config;
  readonly #receivedAt: number;
  readonly #askedBy: Event["askedBy"];
  readonly #filingOf = encoderForRun();

  constructor(config: Config, receivedAt: number, askedBy?: Event["askedBy"]) {
    this.#config = config;
    this.#receivedAt = receivedAt;
    this.#askedBy = askedBy;
  }

  /** Returns its filing, if it has one. */
  add(arrival: Arrival, index: number): EncodedEvent | undefined {
    try {
      return this.#admit(arrival, index);
    } catch (error) {
      if (!(error instanceof BadEvent)) throw error;
      const { raw, row = index } = arrival;
      this.sorted.rejections.push({ index: row, reason: error.message, receivedAt: this.#receivedAt, raw });
      return undefined;
    }
  }

  #admit({ read, position }: Arrival, index: number): EncodedEvent | undefined {
    const { sorted } = this;
    const draft = read();
    const admitted = admit(draft, this.#config, this.#countJunk);
    if (!admitted) return void sorted.excluded++;
    const { event, identifiers } = admitted;
    if (draft.isHistory || this.#receivedAt - event.time > NEWS_MS) event.importedAt = this.#receivedAt;
    if (this.#askedBy) {
      event.askedBy = this.#askedBy;
      sorted.asked = admitted;
    }
    const filing = this.#filingOf(event, identifiers, position ?? index, draft.statedTime);
    // A file's row that is dated only by its import may be any age, so it must not bring back someone who was erased.
    if (draft.isHistory && filing.datedAt >= this.#receivedAt) filing.datedAt = 0;
    sorted.filings.push(filing);
    if (draft.isHistory) sorted.candidates.push({ id: event.id, event: event.event, filing });
    return filing;
  }

  readonly #countJunk = (type: string): void => {
    this.sorted.junk.set(type, (this.sorted.junk.get(type) ?? 0) + 1);
  };
}
