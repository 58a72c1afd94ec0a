import type { Identifier } from "../../../core/identity/identifier.ts";
import { isSameJson } from "../../../core/json.ts";
import type { EncodedEvent, PreparedEvents } from "../../../engine/engine.ts";
import { keptText } from "../../../engine/engine.ts";
import { assert } from "../../../util/assert.ts";

/** How many numbers each event has in `Packed.numbers`. */
const NUMBERS = 5;

/**
 * A request's prepared events, packed into a few large values. Passing many small objects between threads is slow,
 * because each is copied separately.
 */
export interface Packed extends Pick<PreparedEvents, "rejections" | "excluded" | "junk"> {
  /** One line for each encoded event. Neither JSON nor an identifier contains a line break or a tab. */
  events: string;
  /** One line for each event, with tabs between its identifiers. An empty line repeats those of the event before. */
  identifiers: string;
  /** Each name that occurs, once. */
  names: string[];
  numbers: Float64Array;
  /** JSON: each candidate's id and name. */
  candidates: string;
}

export function pack({ encodedEvents, candidates, rejections, excluded, junk }: PreparedEvents): Packed {
  const numbers = new Float64Array(encodedEvents.length * NUMBERS);
  const names = new Map<string, number>();
  const identifiers = encodedEvents.map((encodedEvent, index) => {
    const start = index * NUMBERS;
    if (!names.has(encodedEvent.name)) names.set(encodedEvent.name, names.size);
    numbers[start] = names.get(encodedEvent.name) as number;
    numbers[start + 1] = encodedEvent.time;
    numbers[start + 2] = encodedEvent.datedAt;
    numbers[start + 3] = Number(encodedEvent.like !== undefined);
    numbers[start + 4] = Number(encodedEvent.origin === "live");
    const isSame = isSameJson(encodedEvents[index - 1]?.identifiers, encodedEvent.identifiers);
    return isSame ? "" : encodedEvent.identifiers.join("\t");
  });
  return {
    events: encodedEvents.map(({ encoded }) => encoded).join("\n"),
    identifiers: identifiers.join("\n"),
    names: [...names.keys()],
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
      return {
        identifiers,
        encoded,
        like,
        name: packed.names[numbers[start] as number] as string,
        origin: numbers[start + 4] ? "live" : "history",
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
