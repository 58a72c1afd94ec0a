import { basename, relative } from "node:path";

/** Escapes terminal control characters, because profiles hold text that strangers typed. */
export function printable(text: string): string {
  return text.replace(
    /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

function shellWord(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}

/** A command that the user can paste, whether Backstitch was installed or runs from a checkout. */
export function commandLine(...words: string[]): string {
  const script = process.argv[1] ?? "backstitch";
  const isOnPath = basename(script) === "backstitch" && !script.includes("node_modules");
  const program = isOnPath ? ["backstitch"] : ["node", relative(process.cwd(), script)];
  return [...program, ...words].map(shellWord).join(" ");
}

export function count(value: number): string {
  return value.toLocaleString("en-US");
}
