import type { Event } from "../../core/event.ts";
import type { Identifier } from "../../core/identity/identifier.ts";
import type { Json } from "../../core/json.ts";
import { parseTimestamp } from "../../core/timestamp.ts";
import type { EncodedEvent } from "../storage/event-encoder.ts";
import { EventEncoder } from "../storage/event-encoder.ts";

export type EncodeEvent = (
  event: Event,
  identifiers: Identifier[],
  position: number,
  statedTime?: Json,
) => EncodedEvent;

/** Makes an encoder for a run of events that will be written together, in the order in which they are encoded. */
export function encoderForRun(): EncodeEvent {
  const encoder = new EventEncoder();
  return (event, identifiers, position, statedTime) => {
    const { encoded, like } = encoder.encode(event, position);
    const { time } = event;
    return {
      identifiers,
      encoded,
      like,
      name: event.event,
      origin: event.importedAt ? "history" : "live",
      time,
      datedAt: Math.min(time, parseTimestamp(statedTime) ?? time),
    };
  };
}
