const UNIT_MS: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 };

const CEL_UNIT_MS: Record<string, number> = { ...UNIT_MS, ms: 1, us: 1e-3, µs: 1e-3, μs: 1e-3, ns: 1e-6 };
const CEL_PART = /(\d+(?:\.\d*)?|\.\d+)([mnuµμ]s|[smhdw])/gy;

export const DURATION_UNITS = "s, m for minutes, h, d or w";

/** Reads `90s`, `30m`, `24h`, `7d` or `4w` as milliseconds. */
export function parseDuration(text: string): number | undefined {
  const [, count, unit = ""] = /^([1-9]\d{0,8})([smhdw])$/.exec(text) ?? [];
  const unitMs = UNIT_MS[unit];
  return unitMs === undefined ? undefined : Number(count) * unitMs;
}

/** Reads what CEL's `duration()` takes, such as `1h30m`, `-1.5h` or `500ms`, and also days and weeks, as milliseconds. */
export function parseCelDuration(text: string): number | undefined {
  const unsigned = text.replace(/^[+-]/, "");
  if (unsigned === "0") return 0;
  let [totalMs, charactersRead] = [0, 0];
  for (const [part, count, unit = ""] of unsigned.matchAll(CEL_PART)) {
    totalMs += Number(count) * (CEL_UNIT_MS[unit] as number);
    charactersRead += part.length;
  }
  if (charactersRead === 0 || charactersRead < unsigned.length || !Number.isFinite(totalMs)) return undefined;
  // Rounding sheds the noise of binary fractions, so that 1.1h is a whole number. Adding zero turns -0 into 0.
  return Number(totalMs.toPrecision(15)) * (text.startsWith("-") ? -1 : 1) + 0;
}
