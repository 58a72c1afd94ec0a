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
