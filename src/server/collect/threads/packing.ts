import type { Identifier } from "../../../core/identity/identifier.ts";
import { isSameJson } from "../../../core/json.ts";
import type { EncodedEvent, PreparedEvents } from "../../../engine/engine.ts";
import { keptText } from "../../../engine/engine.ts";
import { assert } from "../../../util/assert.ts";

/** How many numbers each event has in `Packed.numbers`. */
const NUMBERS = 4;

/**
 * A request's prepared events, packed into a few large values. Passing many small objects between threads is slow,
 * because each is copied separately.
 */
export interface Packed extends Pick<PreparedEvents, "rejections" | "excluded" | "junk"> {
  /** One line for each encoded event. Neither JSON nor an identifier contains a line break or a tab. */
  events: string;
  /** One line for each event, with tabs between its identifiers. An empty line repeats those of the event before. */
  identifiers: string;
  numbers: Float64Array;
  /** JSON: each candidate's id and name. */
  candidates: string;
}

export function pack({ encodedEvents, candidates, rejections, excluded, junk }: PreparedEvents): Packed {
  const numbers = new Float64Array(encodedEvents.length * NUMBERS);
  const identifiers = encodedEvents.map((encodedEvent, index) => {
    const start = index * NUMBERS;
    numbers[start] = encodedEvent.marks;
    numbers[start + 1] = encodedEvent.time;
    numbers[start + 2] = encodedEvent.datedAt;
    numbers[start + 3] = Number(encodedEvent.like !== undefined);
    const isSame = isSameJson(encodedEvents[index - 1]?.identifiers, encodedEvent.identifiers);
    return isSame ? "" : encodedEvent.identifiers.join("\t");
  });
  return {
    events: encodedEvents.map(({ encoded }) => encoded).join("\n"),
    identifiers: identifiers.join("\n"),
    numbers,
    candidates: JSON.stringify(candidates.map(({ id, event }) => [id, event])),
    rejections: rejections.map((rejection) => ({ ...rejection, raw: keptText(rejection.raw) })),
    excluded,
    junk,
  };
}

export function unpack(packed: Packed): PreparedEvents {
  const { numbers, rejections, excluded, junk } = packed;
  const lines = packed.identifiers.split("\n");
  let identifiers: Identifier[] = [];
  let whole: string | undefined;
  const encodedEvents = (numbers.length > 0 ? packed.events.split("\n") : []).map(
    (encoded, index): EncodedEvent => {
      const start = index * NUMBERS;
      const like = numbers[start + 3] ? whole : undefined;
      whole = like ?? encoded;
      if (lines[index]) identifiers = lines[index].split("\t");
      const marks = (numbers[start] as number) | 0;
      return {
        identifiers,
        encoded,
        like,
        marks,
        time: numbers[start + 1] as number,
        datedAt: numbers[start + 2] as number,
      };
    },
  );
  assert(
    encodedEvents.length * NUMBERS === numbers.length && lines.length === Math.max(encodedEvents.length, 1),
    "no encoded event or identifier contains a line break",
  );
  const candidates = (JSON.parse(packed.candidates) as [string, string][]).map(([id, event], index) => ({
    id,
    event,
    encodedEvent: encodedEvents[index] as EncodedEvent,
  }));
  return { encodedEvents, candidates, rejections, excluded, junk };
}
