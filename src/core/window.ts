import { type Calendar, PERIODS, type Span } from "./calendar.ts";
import { DURATION_UNITS, parseDuration } from "./duration.ts";
import { quote, suggest, UserError } from "./errors.ts";

/** The times that count at `now`. Its start never moves back as `now` goes forward. */
export type Window = (now: number) => Span;

export const ALL_TIME: Span = { from: 0, until: Number.POSITIVE_INFINITY };

export function parseWindow(text: string, calendar: Calendar): Window {
  const lengthMs = parseDuration(text);
  if (lengthMs !== undefined) return (now) => ({ from: now - lengthMs + 1, until: ALL_TIME.until });

  for (const period of PERIODS) {
    const current: Window = (now) => calendar.periodAround(now, period);
    if (text === `this ${period}`) return current;
    if (text === `previous ${period}`) return previous(current);
  }
  const periods = PERIODS.flatMap((period) => [`this ${period}`, `previous ${period}`]);
  const advice = /\d/.test(text)
    ? `Write a length such as 30d (${DURATION_UNITS}), or a period such as "this month".`
    : suggest(text.replace(/^last /, "previous "), periods);
  throw new UserError(`unknown window ${quote(text)}. ${advice}`);
}

function previous(current: Window): Window {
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
