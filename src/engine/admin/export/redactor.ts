import { isObject, type Json } from "../../../core/json.ts";

export const WITHHELD = "(withheld)";
/** A shorter identifier, such as 42, also turns up by chance: as a number, or inside other text. */
const DISTINCTIVE_CHARACTERS = 8;
/** In a URL, a value may follow an escape such as %3D, which ends in a letter or a digit. */
const WORD_START = "(?:(?<![a-z0-9])|(?<=%[0-9a-f]{2}))";
const WORD_END = "(?![a-z0-9])";

/** Replaces some values wherever they stand on their own in JSON, in any case of letters. */
export class Redactor {
  readonly #spared: Set<string>;
  readonly #withheld = new Set<string>();
  #pattern: RegExp | undefined;

  /** A `spared` value stays whole even if it contains a withheld one, as jim.bob@example.com does bob@example.com. */
  constructor(spared: string[]) {
    this.#spared = new Set(spared.flatMap(spellingsOf));
  }

  get isEmpty(): boolean {
    return this.#withheld.size === 0;
  }

  withhold(value: string): void {
    this.#withheld.add(value.toLowerCase());
    for (const spelling of spellingsOf(value)) this.#spared.delete(spelling);
    this.#pattern = undefined;
  }

  redact(value: Json): Json {
    if (typeof value === "string")
      return this.#withheld.has(value.trim().toLowerCase()) ? WITHHELD : this.#redactText(value);
    if (typeof value === "number")
      return isDistinctive(`${value}`) && this.#withheld.has(`${value}`) ? WITHHELD : value;
    if (Array.isArray(value)) return value.map((item) => this.redact(item));
    if (!isObject(value)) return value;
    return Object.fromEntries(
      Object.entries(value).map(([key, own]) => [this.#redactText(key), this.redact(own)]),
    );
  }

  #redactText(text: string): string {
    this.#pattern ??= patternOf([
      ...[...this.#withheld].filter(isDistinctive).flatMap(spellingsOf),
      ...[...this.#spared].filter(isDistinctive),
    ]);
    return text.replace(this.#pattern, (found) => (this.#spared.has(found.toLowerCase()) ? found : WITHHELD));
  }
}

function isDistinctive({ length }: string): boolean {
  return length >= DISTINCTIVE_CHARACTERS;
}

function spellingsOf(value: string): string[] {
  return [value.toLowerCase(), encodeURIComponent(value.toWellFormed()).toLowerCase()];
}

/** The longest value comes first, because the first alternative that matches wins. */
function patternOf(values: string[]): RegExp {
  const alternatives = [...new Set(values)]
    .sort((a, b) => b.length - a.length)
    .map((value) => value.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  return new RegExp(`${WORD_START}(?:${alternatives.join("|") || "(?!)"})${WORD_END}`, "gi");
}
