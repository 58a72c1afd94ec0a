import { MAX_BODY_BYTES } from "../../protocols/request.ts";
import type { Input } from "./input.ts";

export const LINE_END = /\r\n?|\n/;

const OPENING_LINES = 100;

/**
 * A file's lines, some at a time. A line that is too long to send is cut to save memory, but stays over the limit, so
 * that it is rejected.
 */
export async function* linesOf(input: Pick<Input, "text">): AsyncGenerator<string[]> {
  let unended = "";
  let endedInReturn = false;
  for await (const chunk of input.text()) {
    if (chunk === "") continue;
    const text: string = endedInReturn && chunk.startsWith("\n") ? chunk.slice(1) : chunk;
    endedInReturn = text.endsWith("\r");
    const lines = text.split(text.includes("\r") ? LINE_END : "\n");
    lines[0] = unended.length > MAX_BODY_BYTES ? unended : unended + lines[0];
    unended = lines.pop() as string;
    yield lines;
  }
  if (unended !== "") yield [unended];
}

/** A record's text, on one line, and the line of the file that it begins on. */
export interface TextRecord {
  line: number;
  text: string;
}

/** The lines that are not blank. */
export async function* recordLinesOf(input: Pick<Input, "text">): AsyncGenerator<TextRecord[]> {
  let line = 0;
  for await (const lines of linesOf(input)) {
    const found: TextRecord[] = [];
    for (const written of lines) {
      line++;
      // Files that were joined keep their byte-order marks.
      const text = written.startsWith("\uFEFF") ? written.slice(1) : written;
      if (text.trim() !== "") found.push({ line, text });
    }
    yield found;
  }
}

/** The first lines, which show what kind of file it is. */
export async function openingOf(input: Input): Promise<string[]> {
  let opening: string[] = [];
  for await (const lines of linesOf(input)) {
    opening = opening.concat(lines);
    if (opening.length >= OPENING_LINES) break;
  }
  return opening.slice(0, OPENING_LINES);
}
