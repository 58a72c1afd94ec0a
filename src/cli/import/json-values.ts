import { UserError } from "../../core/errors.ts";
import { MAX_BODY_BYTES } from "../../protocols/request.ts";
import type { Input } from "./input.ts";
import type { TextRecord } from "./lines.ts";

const LIST_START = /^\s*\[\s*(?:[{\]]|$)/;
const UNFINISHED_OBJECT = /^\s*\{(?:.*[[{])?\s*\n|^\s*\{.*,\s*\n\s*"/;
const BETWEEN_VALUES = " \t\r\n,\uFEFF";

/** Whether a file that opens with these lines is a JSON list, or objects of several lines each. */
export function isJsonDocument([first = "", second = ""]: string[]): boolean {
  const opening = `${first}\n${second}`;
  return LIST_START.test(opening) || UNFINISHED_OBJECT.test(opening);
}

/**
 * The items of a file's JSON list, or its objects, each on one line. They are found by their brackets, without
 * parsing, so the file can be of any size. Throws `UserError`.
 */
export async function* jsonValuesOf(input: Pick<Input, "name" | "text">): AsyncGenerator<TextRecord[]> {
  let line = 1;
  let afterReturn = false;
  let isInList = false;
  let value: TextRecord | undefined;
  let depth = 0;
  let inString = false;
  let isEscaped = false;

  for await (const chunk of input.text()) {
    const found: TextRecord[] = [];
    let start = 0;
    const end = (text: TextRecord, index: number): void => {
      found.push({
        line: text.line,
        text: (text.text + chunk.slice(start, index)).replace(/[\r\n]\s*/g, " "),
      });
      value = undefined;
    };
    for (let index = 0; index < chunk.length; index++) {
      const character = chunk[index] as string;
      const endsLine = character === "\r" || (character === "\n" && !afterReturn);
      afterReturn = character === "\r";
      if (endsLine && inString) throw damaged(input, `a string on line ${line} is never closed`);
      if (endsLine) line++;
      // A value with no brackets, such as null, ends where the next begins.
      if (value && depth === 0 && !inString && (endsLine || ",]".includes(character))) end(value, index);
      if (!value) {
        if (BETWEEN_VALUES.includes(character)) continue;
        if (character === (isInList ? "]" : "[")) {
          isInList = !isInList;
          continue;
        }
        if ("]}".includes(character)) throw damaged(input, `a bracket on line ${line} closes nothing`);
        value = { line, text: "" };
        start = index;
      }
      if (isEscaped) isEscaped = false;
      else if (character === '"') inString = !inString;
      else if (inString) isEscaped = character === "\\";
      else if (character === "{" || character === "[") depth++;
      else if ((character === "}" || character === "]") && depth > 0 && --depth === 0) end(value, index + 1);
    }
    if (value) value.text += chunk.slice(start);
    if (value && value.text.length > MAX_BODY_BYTES)
      throw new UserError(
        `${input.name}: the value that begins on line ${value.line} is over 5 MB, or is never closed.`,
      );
    yield found;
  }
  if (value) throw damaged(input, `the value that begins on line ${value.line} is never closed`);
  if (isInList) throw damaged(input, "its list is never closed");
}

function damaged({ name }: Pick<Input, "name">, fault: string): UserError {
  return new UserError(`${name} is JSON that is cut off or damaged: ${fault}.`);
}
