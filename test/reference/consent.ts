import type { Event } from "./types.ts";

export interface Statement {
  identifier: string;
  purpose: string;
  granted: boolean;
  time: number;
  isFromSdk: boolean;
}

/** Of the SDKs' own fields it reads only Segment's. */
export function statementsIn({ anchor, context, time }: Event & { anchor: string }): Statement[] {
  return Object.entries(context?.consent?.categoryPreferences ?? {})
    .filter(([, granted]) => typeof granted === "boolean")
    .map(([purpose, granted]) => ({
      identifier: anchor,
      purpose: purpose.toLowerCase(),
      granted,
      time,
      isFromSdk: true,
    }));
}

/** `contacts` are all that any of the `own` identifiers is linked to. */
export function consentOf(
  statements: Statement[],
  own: string[],
  contacts: string[],
  fromSdks: string[] = [],
) {
  const counted = statements
    .filter(
      ({ identifier, granted }) => own.includes(identifier) || (contacts.includes(identifier) && !granted),
    )
    .filter(({ purpose, granted, isFromSdk }) => !(granted && isFromSdk) || fromSdks.includes(purpose));
  const saysYes = (some: Statement[]) => {
    const latest = Math.max(...some.map(({ time }) => time));
    return some.every(({ time, granted }) => time < latest || granted);
  };
  const consent: Record<string, boolean> = {};
  for (const { purpose } of counted) {
    const all = counted.filter((each) => each.purpose === purpose);
    consent[purpose] = saysYes(all) && saysYes(all.filter(({ isFromSdk }) => !isFromSdk));
  }
  return consent;
}
