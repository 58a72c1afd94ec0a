import { isUtf8 } from "node:buffer";
import { hash } from "node:crypto";
import { BadEvent, messageOf, quote } from "../core/errors.ts";
import type { Arrival, Draft } from "../core/event.ts";
import { eventTime } from "../core/event-time.ts";
import type { Json } from "../core/json.ts";
import { parseTimestamp } from "../core/timestamp.ts";
import { BadRequest, MAX_BODY_BYTES } from "./request.ts";
import { parseSentJson } from "./sent-json.ts";

// What all records have in common. A record is an event that comes from a Kafka topic or a file. Unlike a tracker's
// request, it is trusted to say when it was collected.

/** How much of an unreadable record is passed on. The list of rejected events keeps less than this. */
const SHOWN_BYTES = 2 ** 15;

export interface RecordOrigin {
  /** When the record was read. */
  now: number;
  /** Orders events that have the same time. */
  position: number;
  /** The id of a record that has none. */
  contentId: () => string;
}

export function contentIdOf(content: Buffer | string): string {
  return hash("sha256", content, "hex").slice(0, 32);
}

/** The events that `read` finds in a record's text. A record that cannot be read is one bad event. */
export function readRecord(bytes: Buffer, read: (text: string) => Arrival[]): Arrival[] {
  try {
    return read(textOf(bytes));
  } catch (error) {
    return [unreadable(bytes.toString("utf8", 0, SHOWN_BYTES), error)];
  }
}

/** The one bad event that stands for a record. An error that is not the record's fault is thrown again. */
export function unreadable(raw: string, error: unknown): Arrival {
  if (!(error instanceof BadEvent || error instanceof BadRequest)) throw error;
  const refuse = (): never => {
    throw new BadEvent(error.message);
  };
  return { raw, read: refuse };
}

/** Throws `BadEvent`, whose message begins with `what`. */
export function parseRecordJson(text: string, what = "The record"): Json {
  try {
    return parseSentJson(text);
  } catch (error) {
    throw new BadEvent(`${what} is not JSON: ${messageOf(error)}`);
  }
}

/**
 * The time at which a record says that it was collected. Undefined if it states none, or one from a clock that was
 * never set.
 */
export function collectedAt(stated: Json | undefined, fieldName: string): number | undefined {
  if (stated && parseTimestamp(stated) === undefined) {
    throw new BadEvent(
      `The ${fieldName} is not a time: ${quote(stated)}. Write ISO 8601 or an epoch number.`,
    );
  }
  const time = eventTime(stated || null, Number.POSITIVE_INFINITY);
  return Number.isFinite(time) ? time : undefined;
}

/** Completes a record's draft. Nothing can have been collected later than it is read. */
export function fromOrigin(draft: Draft, { now, contentId }: RecordOrigin): Draft {
  draft.event.time = Math.min(draft.event.time, now);
  draft.event.receivedAt = Math.min(draft.event.receivedAt, now);
  draft.contentId = contentId;
  return draft;
}

function textOf(bytes: Buffer): string {
  if (bytes.length > MAX_BODY_BYTES) throw new BadEvent("The record is over 5 MB.");
  if (!isUtf8(bytes)) throw new BadEvent("The record is not UTF-8 text.");
  const text = bytes.toString().replace(/^\uFEFF/, "");
  if (!/\S/.test(text)) throw new BadEvent("The record is empty.");
  return text;
}
