export const DECIMAL_MARKS = ["point", "comma"] as const;
export type DecimalMark = (typeof DECIMAL_MARKS)[number];

/** The number by each decimal mark. `1,234` is two different ones; `12,5` is one only by a comma. */
export type Numeral = Record<DecimalMark, number | undefined>;

const EXACT_DIGITS = 15;
const MAX_CHARACTERS = 48;
const PLAIN_INTEGER = /^(?:0|-?[1-9]\d{0,14})$/;
/** As a spreadsheet writes it. Without the exponent's sign it is more likely a code. */
const SCIENTIFIC = /^-?\d(?:[.,]\d{1,14})?e[+-]\d{1,2}$/i;
const FULL_WIDTH = /[\uff01-\uff5e\uffe5]/g;
/** Minus signs or an accountant's brackets, and a currency's symbol, around the digits. */
const DRESSED = /^(\()?([-−])?(?:\p{Sc}\s?)?([-−])?([\d.,][\d.,'’\s]*?)(-)?(?:\s?\p{Sc})?(\))?$/u;
/** No leading zero, which marks a code. Groups are of three digits, or in India first of two. */
const SPELLINGS: Record<DecimalMark, RegExp> = {
  point:
    /^(0|[1-9]\d*|[1-9]\d{0,2}(?:[,'’\u00a0\u202f]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3}|[1-9]\d{0,2}(?: \d{3})+(?=\.)|(?=\.))(?:\.(\d+))?$/,
  comma:
    /^(0|[1-9]\d*|[1-9]\d{0,2}(?:[.'’\u00a0\u202f]\d{3})+|[1-9]\d{0,2}(?: \d{3})+(?=,)|(?=,))(?:,(\d+))?$/,
};

/** A number as people and spreadsheets write it. Undefined for anything else, or if a digit would be lost. */
export function numeralOf(text: string): Numeral | undefined {
  if (text.length > MAX_CHARACTERS) return undefined;
  if (PLAIN_INTEGER.test(text)) return { point: Number(text), comma: Number(text) };
  if (SCIENTIFIC.test(text)) {
    const number = Number(text.replace(",", "."));
    return { point: number, comma: number };
  }
  const narrow = text.replace(FULL_WIDTH, (character) => character.normalize("NFKC"));
  const [, opening, minus, innerMinus, digits, lastMinus, closing] = DRESSED.exec(narrow) ?? [];
  if (digits === undefined || !opening !== !closing) return undefined;
  const sign = (opening ?? minus ?? innerMinus ?? lastMinus) ? -1 : 1;
  const [point, comma] = DECIMAL_MARKS.map((mark) => {
    const [, grouped, fraction = ""] = SPELLINGS[mark].exec(digits) ?? [];
    const whole = grouped?.replace(/\D/g, "");
    if (whole === undefined || whole.length > EXACT_DIGITS) return undefined;
    const size = Number(`${whole}.${fraction}`);
    const isExact = whole.length + fraction.length <= EXACT_DIGITS || String(size) === `${whole}.${fraction}`;
    return isExact || /^0*$/.test(fraction.slice(EXACT_DIGITS - whole.length)) ? sign * size : undefined;
  });
  return point === undefined && comma === undefined ? undefined : { point, comma };
}

/** The mark decides only where there is a choice. */
export function numberBy(mark: DecimalMark, numeral: Numeral): number {
  return numeral[mark] ?? ((numeral.point ?? numeral.comma) as number);
}

export function isAmbiguous({ point, comma }: Numeral): boolean {
  return point !== undefined && comma !== undefined && point !== comma;
}

/** What equal numbers share, whichever the decimal mark turns out to be. */
export function significantDigits(numeral: Numeral): string {
  const [digits = ""] = numberBy("point", numeral).toExponential().split("e");
  return digits;
}
