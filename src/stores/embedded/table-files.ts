import { assert } from "../../util/assert.ts";

/** Both keys are included. */
export interface Span {
  first: Buffer;
  last: Buffer;
}

/** One of LevelDB's sorted files. A deeper level holds older rows, and has a higher number. */
export interface TableFile extends Span {
  number: number;
  level: number;
  bytes: number;
}

const LEVEL_HEADING = /^--- level \d+ ---\n/m;
const FILE_LINE = /^ (\d+):(\d+)\['(.*)' @ \d+ : \d \.\. '(.*)' @ \d+ : \d\]$/;
/** LevelDB escapes only the bytes that are not printable ASCII. */
const ESCAPED_BYTE = /\\x([0189a-f][0-9a-f]|7f)/g;

/** Reads the value of the property `leveldb.sstables`. */
export function parseTableFiles(property: string): TableFile[] {
  const levels = property.split(LEVEL_HEADING).slice(1);
  return levels.flatMap((lines, level) =>
    lines
      .split("\n")
      .filter((line) => line !== "")
      .map((line) => parseFile(line, level)),
  );
}

export function overlap(a: Span, b: Span): boolean {
  return a.first.compare(b.last) <= 0 && b.first.compare(a.last) <= 0;
}

/** The smallest span that covers all of these. */
export function spanOf(spans: Span[]): Span {
  assert(spans.length > 0, "a span covers at least one file");
  const keys = spans.flatMap(({ first, last }) => [first, last]).sort(Buffer.compare);
  return { first: keys[0] as Buffer, last: keys.at(-1) as Buffer };
}

function parseFile(line: string, level: number): TableFile {
  const match = FILE_LINE.exec(line);
  assert(match, "LevelDB lists its files in a known format");
  const [, number, bytes, first = "", last = ""] = match;
  return { number: Number(number), level, bytes: Number(bytes), first: keyOf(first), last: keyOf(last) };
}

function keyOf(escaped: string): Buffer {
  const text = escaped.replace(ESCAPED_BYTE, (_, hex: string) =>
    String.fromCharCode(Number.parseInt(hex, 16)),
  );
  return Buffer.from(text, "latin1");
}
