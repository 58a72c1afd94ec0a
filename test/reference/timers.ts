import { audiencesOf, type Subject, type Update } from "./states.ts";
import { calendarDate, durationMs } from "./windows.ts";

const QUARTER_HOUR_MS = 900_000;

/**
 * When a recorded profile's timer may have fallen due. `Infinity` stands for no timer that is due yet.
 *
 * The timer must be due by the first instant at which time alone changes the profile's audiences, and that comes first
 * in the answer. The specification also allows a timer at any earlier instant at which they could have changed.
 */
export function possibleTimers({ id, events, audiences }: Subject, update: Update): number[] {
  const earlier: number[] = [];
  for (const edge of edgesOf(events, update)) {
    if (String(audiencesOf(id, events, edge, update.before.config)) !== String(audiences))
      return [edge, ...earlier];
    earlier.push(edge);
  }
  return [Infinity, ...earlier];
}

/** The instants since the last update at which a window or `reached` could move. It knows no times in traits. */
function edgesOf(events: Subject["events"], { before, after }: Update): number[] {
  const { config } = before;
  const definitions = JSON.stringify([config.attributes, config.audiences]);
  const lengths = [...definitions.matchAll(/["'](\d+[smhdw])\\?["']/g)].map(([, text]) => durationMs(text));
  const edges = events.flatMap(({ time }) => lengths.map((length) => time + length));
  if (/"(this|previous) /.test(definitions)) {
    // Midnight is on a quarter of an hour in every zone.
    for (let time = before.now - (before.now % QUARTER_HOUR_MS); time <= after.now; time += QUARTER_HOUR_MS)
      if (calendarDate(time, config) !== calendarDate(time - 1, config)) edges.push(time);
  }
  return [...new Set(edges)].filter((edge) => edge > before.now && edge <= after.now).sort((a, b) => a - b);
}
