import { assert } from "../../util/assert.ts";

export const DECIMAL_MARKS = ["point", "comma"] as const;
export type DecimalMark = (typeof DECIMAL_MARKS)[number];

/**
 * A cell's number under each decimal mark. `1,234` gives two different numbers, and `12,5` gives one only under
 * `comma`.
 */
export type Numeral = Record<DecimalMark, number | undefined> & { currency?: string | undefined };

const EXACT_DIGITS = 15;
const MAX_CHARACTERS = 48;
const PLAIN_INTEGER = /^(?:0|-?[1-9]\d{0,14})$/;
/** As a spreadsheet writes it. Without the exponent's sign it is more likely a code. */
const SCIENTIFIC = /^-?\d(?:[.,]\d{1,14})?e[+-]\d{1,2}$/i;
const FULL_WIDTH = /[\uff01-\uff5e\uffe5]/g;
const ISO_CURRENCIES = new Set(Intl.supportedValuesOf("currency"));
const CURRENCY = String.raw`[A-Z]{0,3}\p{Sc}|[A-Z]{3}|(?:kr|Kr|Fr|Rs|Rp|руб|грн|лв)\.?|[Ee]uros?|zł|Kč|Ft|lei|TL|[円元원]`;
/** Signs or an accountant's brackets, and a currency, around the digits. */
const DRESSED = new RegExp(
  String.raw`^([-−+(]?)(?:(${CURRENCY})\s*)?([-−(]?)([\d.,][\d.,'’\s]*?)([-)]?)(?:\s*(${CURRENCY}))?(\)?)$`,
  "u",
);
/** A coupon or a product, whose letters happen to name a currency. */
const CODE = /^[A-Z]+\d+$|^(?:ALL|TOP|CUP|PEN|TRY) \d+$|^\d+ ?(?:ALL|TOP|CUP)$/;
/** Without cents, a plus marks a phone number. */
const CENTS = /[.,]\d\d?$/;
const ACCOUNTING_ZERO = new RegExp(String.raw`^(?:(?:${CURRENCY})\s*-|-\s*(?:${CURRENCY}))$`, "u");
/** As in `12,-`. */
const NO_CENTS = /(?<=\d[.,])[-–]{1,2}(?!\d)/;
/** No leading zero, which marks a code. Groups are of three digits, or in India first of two. */
const SPELLINGS: Record<DecimalMark, RegExp> = {
  point: /^(0|[1-9]\d*|[1-9]\d{0,2}(?:[,'’\s]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3}|(?=\.))(?:\.(\d+))?$/,
  comma: /^(0|[1-9]\d*|[1-9]\d{0,2}(?:[.'’\s]\d{3})+|(?=,))(?:,(\d+))?$/,
};

/** A number as people and spreadsheets write it. Undefined for anything else, or if a digit would be lost. */
export function numeralOf(text: string): Numeral | undefined {
  if (text.length > MAX_CHARACTERS) return undefined;
  if (PLAIN_INTEGER.test(text)) return { point: Number(text), comma: Number(text) };
  if (SCIENTIFIC.test(text)) {
    const number = Number(text.replace(",", "."));
    return { point: number, comma: number };
  }
  const amount = undress(text.replace(FULL_WIDTH, (character) => character.normalize("NFKC")));
  if (!amount) return undefined;
  const { sign, digits, currency } = amount;
  const [point, comma] = DECIMAL_MARKS.map((mark) => {
    const [, grouped, fraction = ""] = SPELLINGS[mark].exec(digits) ?? [];
    const whole = grouped?.replace(/\D/g, "");
    if (whole === undefined || whole.length > EXACT_DIGITS) return undefined;
    const size = Number(`${whole}.${fraction}`);
    const isExact = whole.length + fraction.length <= EXACT_DIGITS || String(size) === `${whole}.${fraction}`;
    return isExact || /^0*$/.test(fraction.slice(EXACT_DIGITS - whole.length)) ? sign * size : undefined;
  });
  return point === undefined && comma === undefined ? undefined : { point, comma, currency };
}

function undress(text: string): { sign: number; digits: string; currency: string | undefined } | undefined {
  const spelled = ACCOUNTING_ZERO.test(text) ? text.replace("-", " 0").trim() : text.replace(NO_CENTS, "00");
  const [, first, before, second, digits, third, after, last] = DRESSED.exec(spelled) ?? [];
  if (digits === undefined || CODE.test(text)) return undefined;
  const currency = before ?? after;
  if (currency && /^[A-Z]{3}$/.test(currency) && !ISO_CURRENCIES.has(currency)) return undefined;
  const signs = `${first}${second}${third}${last}`;
  if (signs === "" || (signs === "+" && (currency || CENTS.test(digits))))
    return { sign: 1, digits, currency };
  return /^(?:[-−]|\([-−]?\))$/.test(signs) ? { sign: -1, digits, currency } : undefined;
}

/** The number under this decimal mark, or else the only number that the cell can be. */
export function numberBy(mark: DecimalMark, numeral: Numeral): number {
  const number = numeral[mark] ?? numeral.point ?? numeral.comma;
  assert(number !== undefined, "a numeral is a number under at least one decimal mark");
  return number;
}

export function isAmbiguous({ point, comma }: Numeral): boolean {
  return point !== undefined && comma !== undefined && point !== comma;
}

/** The number's digits without their scale. They are the same whichever decimal mark the file turns out to use. */
export function significantDigits(numeral: Numeral): string {
  const [digits = ""] = numberBy("point", numeral).toExponential().split("e");
  return digits;
}
