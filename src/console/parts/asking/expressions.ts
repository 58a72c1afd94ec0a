// Writes names and values from events into expressions, in such a way that they stay text.
import type { Config } from "../../api/types.ts";

const RESERVED =
  "as break const continue else false for function if import in let loop namespace null package return true var void while __proto__ prototype constructor".split(
    " ",
  );

export function isPlainName(name: string): boolean {
  return /^[a-z_]\w*$/i.test(name) && !RESERVED.includes(name);
}

/** In YAML the server would take `${NAME}` for a variable, even inside quotes. */
export function quoted(text: string): string {
  return JSON.stringify(text).replaceAll("${", "\\u0024{");
}

/** A path names a nested field, as in `address.country`. A dot or a backslash within one key has a backslash before it. */
export function pathOf(keys: string[]): string {
  return keys.map((key) => key.replace(/[.\\]/g, "\\$&")).join(".");
}

export function fieldAt(root: "traits" | "properties" | "consent", path: string): string {
  const keys = (path.match(/(?:\\.|[^.])+/gs) ?? [path]).map((key) => key.replace(/\\([.\\])/g, "$1"));
  return root + keys.map((key) => (isPlainName(key) ? `.${key}` : `[${quoted(key)}]`)).join("");
}

/** An audience's name is not always an expression: it may hold a hyphen, or something else may have that name. */
export function membership(name: string, audiences: Config["audiences"], attributes: string[]): string {
  if (isPlainName(name) && !["traits", "consent", ...attributes].includes(name)) return name;
  const condition = audiences.find((audience) => audience.name === name)?.condition.trim();
  // The server refuses text in place of a condition, and so a link to an audience that has gone fails.
  if (condition === undefined) return quoted(name);
  if (condition === name) return name;
  return condition.includes("//") ? `(${condition}\n)` : `(${condition})`;
}

/** The name, with a number after it if it is taken. */
export function freeName(name: string, taken: string[]): string {
  let free = name;
  for (let number = 2; taken.includes(free); number++) free = `${name}_${number}`;
  return free;
}
