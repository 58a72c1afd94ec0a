import { expect, test } from "vitest";
import { compileConfig } from "../config/config.ts";
import { keysIn } from "./identifier.ts";

const rules = compileConfig({ identity: { ignore: ["Test@Example.com"] } }).identity;

test.each([
  ...[
    "",
    "  ",
    "0",
    "000-0",
    "00000000-0000-0000-0000-000000000000",
    "-1",
    "NULL",
    '"null"',
    "'Undefined'",
    '""',
  ],
  ...["[object Object]", "anonymousId", "USER_ID", "9774d56d682e549c", "test@example.com"],
  ...["\\N", "<NA>", "<Null>", "(NULL)", "(none)", '"(not set)"', "#n/a", "{{ user.id }}", `$\{userId}`],
  ...["a\0b", "a\nb", "a\ud800", "a\ufffd", "x".repeat(257), 0, -1, true, null, {}],
])("%j is junk", (value) => expect(rules.clean(value)).toBeUndefined());

test.each([
  [42, "42"],
  [" 007 ", "007"],
  ["Nullah", "Nullah"],
  ["{7c9e6679-7425-40de-944b-e07fc1f90ae7}", "{7c9e6679-7425-40de-944b-e07fc1f90ae7}"],
  ["😀".repeat(256), "😀".repeat(256)],
])("%j is a value", (value, text) => expect(rules.clean(value)).toBe(text));

test("only emails and advertising ids lose their case", () => {
  const ids = {
    user_id: "Ab",
    email: "Ab@X.com",
    advertising_id: "AB-1",
    anonymous_id: ["k", "null", "c", "k"],
  };
  expect(rules.cleanIds(ids)).toEqual({
    user_id: "Ab",
    email: "ab@x.com",
    advertising_id: "ab-1",
    anonymous_id: ["c", "k"],
  });
  expect(
    ["email: A:b@X.com", "phone:1", "user_id:null", "user_ids"].map((text) => rules.parse(text)),
  ).toEqual(["email:a:b@x.com", undefined, undefined, undefined]);
});

test("a key is a UUIDv5, as in RFC 9562's example", () => {
  expect(keysIn("6ba7b810-9dad-11d1-80b4-00c04fd430c8")("www.example.com")).toBe(
    "2ed6657d-e927-568b-95e1-2665a8aea6a2",
  );
});
