import { expect, test } from "vitest";
import { parseSentJson } from "./sent-json.ts";

test("only integers that a double would round become text", () => {
  const text = String.raw`{"a":9007199254740993,"b":[ -12345678901234567890,9007199254740991],
    "c":"x\":12345678901234567890","d":0.12345678901234567890,"e":1234567890123456789e-19}`;
  expect(parseSentJson(text)).toEqual({
    a: "9007199254740993",
    b: ["-12345678901234567890", 9007199254740991],
    c: 'x":12345678901234567890',
    d: 0.12345678901234568,
    e: 0.12345678901234568,
  });
});

test("a large body loses only what is nested far past the limit", () => {
  const text = `\\"${"[".repeat(100)}\\\\`;
  const deep = `${"[".repeat(100_000)}"]"${"]".repeat(100_000)}`;
  const parsed = parseSentJson(`["${text}",${deep},{"a":[1]}]`);
  expect(JSON.stringify(parsed)).toBe(`["${text}",${"[".repeat(39)}${"]".repeat(39)},{"a":[1]}]`);
  expect(() => parseSentJson("[".repeat(200_000))).toThrow(SyntaxError);
});

test("Python's NaN and Infinity are null, except in text", () => {
  const text = String.raw`{"NaN":NaN,"b":[Infinity, -Infinity],"c":"\"NaN\\","d":NaN,"e":9007199254740993}`;
  expect(parseSentJson(text)).toEqual({
    NaN: null,
    b: [null, null],
    c: '"NaN\\',
    d: null,
    e: "9007199254740993",
  });
  for (const bad of ["{NaN:1}", "[1NaN]", "[NaNa]", `[NaN,"${'\\"'.repeat(500_000)}`])
    expect(() => parseSentJson(bad)).toThrow(SyntaxError);
});
