import { type Calendar, PERIODS, type Span } from "./calendar.ts";
import { DURATION_UNITS, parseDuration } from "./duration.ts";
import { quote, suggest, UserError } from "./errors.ts";

export interface Window {
  /** The times that count at `now`. Its start never moves back as `now` goes forward. */
  at(now: number): Span;
  /** The next instant at which an input can leave or enter, given the earliest that has not left yet. */
  changesAt(now: number, earliest: number): number;
}

export const NEVER = Number.POSITIVE_INFINITY;
export const ALL_TIME: Span = { from: 0, until: NEVER };
export const ALWAYS: Window = { at: () => ALL_TIME, changesAt: () => NEVER };

export function parseWindow(text: string, calendar: Calendar): Window {
  const lengthMs = parseDuration(text);
  if (lengthMs !== undefined) {
    return {
      at: (now) => ({ from: now - lengthMs + 1, until: NEVER }),
      changesAt: (_, earliest) => earliest + lengthMs,
    };
  }

  for (const period of PERIODS) {
    const current = (now: number): Span => calendar.periodAround(now, period);
    const changesAt = (now: number): number => current(now).until;
    if (text === `this ${period}`) return { at: current, changesAt };
    if (text === `previous ${period}`) return { at: previous(current), changesAt };
  }
  const periods = PERIODS.flatMap((period) => [`this ${period}`, `previous ${period}`]);
  const advice = /\d/.test(text)
    ? `Write a length such as 30d (${DURATION_UNITS}), or a period such as "this month".`
    : suggest(text.replace(/^last /, "previous "), periods);
  throw new UserError(`unknown window ${quote(text)}. ${advice}`);
}

function previous(current: Window["at"]): Window["at"] {
  let before: Span | undefined;
  let after: Span | undefined;
  return (now) => {
    if (!before || !after || now < after.from || now >= after.until) {
      after = current(now);
      before = current(after.from - 1);
    }
    return before;
  };
}
