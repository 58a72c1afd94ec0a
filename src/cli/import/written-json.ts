import type { Json } from "../../core/json.ts";
import { checkEventSize, parseSentJson } from "../../protocols/sent-json.ts";

const BRACKETED = /^(?:\[.*\]|\{.*\})$/s;
/** The closing quotation marks are optional, so that a string which never ends is scanned only once. */
const PYTHON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"?|'[^'\\]*(?:\\.[^'\\]*)*'?|\b(?:True|False|None|nan)\b/gs;
const PYTHON_WORDS: Record<string, string> = { True: "true", False: "false", None: "null", nan: "null" };
const PYTHON_ESCAPE = /\\x([\da-f]{2})|\\.|"/gs;

/** A list or an object, in JSON or as Python prints one, which is what pandas saves. Undefined for anything else. */
export function structureOf(text: string): Json | undefined {
  if (!BRACKETED.test(text)) return undefined;
  return parsed(text) ?? parsed(text.replace(PYTHON_TOKEN, tokenAsJson));
}

function parsed(text: string): Json | undefined {
  try {
    const value = parseSentJson(text);
    checkEventSize(value);
    return value;
  } catch {
    return undefined;
  }
}

function tokenAsJson(token: string): string {
  if (!/^["']/.test(token)) return PYTHON_WORDS[token] as string;
  const inner = token.slice(1, -1).replace(PYTHON_ESCAPE, (found, hex?: string) => {
    if (hex) return `\\u00${hex}`;
    return found === "\\'" ? "'" : found === '"' ? '\\"' : found;
  });
  return `"${inner}"`;
}
