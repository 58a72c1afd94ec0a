import fc from "fast-check";
import { expect, test } from "vitest";
import { evaluate } from "../../../test/reference/expressions.ts";
import { seeded } from "../../../test/support/seeded.ts";
import { Calendar } from "../calendar.ts";
import { UserError } from "../errors.ts";
import { compileExpression } from "./compile.ts";
import { asOutput } from "./compiled.ts";
import { eventNames } from "./event-names.ts";

const properties = JSON.parse(`{
  "total": 2.55, "quantity": "6", "line": "2", "limit": 10, "name": "Tea Pot", "nothing": null, "flag": true, "__proto__": {"x": 1},
  "items": [{"price": 5}, {"price": "12.5"}, {}], "tags": ["a", 7]
}`);
const event = { type: "track", time: Date.parse("2026-12-30T20:00:00Z"), properties };
const names = eventNames(new Calendar("Asia/Tokyo", "monday"));
const run = (text: string) => asOutput(compileExpression(text, names)).run({ event });

test.each([
  ["properties.total * properties.quantity", 15.3],
  ["0.1 + 0.2 == 0.3", true],
  ["100.1 - 100", 0.1],
  ["0.3 % 0.1", 0],
  ["7 / 2", 3.5],
  ["1e15 + 3", 1_000_000_000_000_003],
  ["1 / 0", null],
  ["properties.quantity == 6 && properties.quantity > 5.5", true],
  ['"+44" + "7700"', "+447700"],
  ["string(1) + string(2)", "12"],
  ['properties.quantity + "1"', "61"],
  ["properties.quantity + 1", 7],
  ["properties.quantity + properties.total", 8.55],
  ["properties.quantity + properties.line", "62"],
  ['properties.quantity + properties.line == "62"', true],
  ["properties.quantity + properties.line == 8", true],
  ["properties.quantity + properties.line < properties.limit", true],
  ["properties.quantity + properties.line in [7, 8]", true],
  ["properties.quantity + properties.line + properties.limit", 18],
  ["(properties.quantity + properties.line + properties.line) * 2", 20],
  ["-(properties.flag ? properties.quantity + properties.line : 0)", -8],
  ['(properties.quantity + "." + properties.line) * 2', 12.4],
  ["(string(properties.quantity) + properties.line) * 2", 124],
  ["int(properties.quantity + properties.line)", 62],
  ['properties.name + "!"', "Tea Pot!"],
  ["properties.name + 1", null],
  ["properties.a.b.c", null],
  ["properties.a == null && properties.a != 0 && !properties.a", true],
  ["properties.a < 1 || properties.a >= 1", false],
  ["properties.name ? 1 : 2", 2],
  ["properties.constructor", null],
  ['properties["__proto__"].x', 1],
  ["[has(properties.nothing), has(properties.toString), has(properties.a.b)]", [true, false, false]],
  ['"7" in properties.tags && "total" in properties', true],
  ["[properties.tags[1], properties.tags[9], size(properties.tags), size('😀')]", [7, null, 2, 1]],
  ["properties.items.filter(i, i.price > 6).map(i, i.price * 2)", [25]],
  ["properties.items.map(i, i.price > 1, i.price + 1)", [6, 13.5]],
  ["properties.items.exists(i, properties.tags.all(t, t != i.price))", true],
  ['properties.name.lowerAscii().startsWith("tea") && properties.name.matches("(?i)POT$")', true],
  ['properties.total.contains("2")', false],
  ['[int("7.9"), double(properties.name), string(7), " a,b".trim().split(",")]', [7, null, "7", ["a", "b"]]],
  ["date", "2026-12-31"],
  [
    '[time > "2026-12-30T21:00+02:00", date > timestamp("2026-12-30"), time < properties.name]',
    [true, true, false],
  ],
  ['{"at": time + duration("1h")}', { at: "2026-12-30T21:00:00.000Z" }],
  ['time - timestamp("2026-12-30")', 72_000_000],
  ['["1h30m", "1.5h", "1.1h", "-.5m", "+1w1d"].map(t, duration(t))', [5.4e6, 5.4e6, 3.96e6, -3e4, 6.912e8]],
  [
    '["500ms", "1m1ms", "1500us", "2µs", "7ns", "0", "-0s"].map(t, duration(t))',
    [500, 60_001, 1.5, 0.002, 7e-6, 0, 0],
  ],
  ['["", "-", "5", "h", "1h30", "1h 30m", "1h-30m", "1M"].filter(t, duration(t) != null)', []],
])("%s is %j", (text, expected) => expect(run(text)).toEqual(expected));

test.each([
  ["propertys.total", 'unknown name "propertys". Did you mean "properties"?'],
  ['event.startswith("a")', 'unknown function "startswith". Did you mean "startsWith"?'],
  ["item.price", 'unknown name "item"'],
  ["properties.total >", "at its end"],
  ["properties.total = 1", "Compare with =="],
  ["properties.a and properties.b", "Write && or ||"],
  ['type == "Track"', 'it is never "Track". Did you mean "track"?'],
  ['size(event) > "many"', "can never hold: it compares a number with text"],
  ['time > "yesterday"', "it compares a time with text"],
  ['type in ["Track", 1]', 'can never hold: it is never "Track"'],
  ['time > timestamp("soon")', 'timestamp() cannot read "soon"'],
  ["event.matches(properties.pattern)", "a pattern in quotes"],
  ['event.matches("(?=a)")', "not an RE2 pattern"],
  ['bucket("test") < 10', "bucket() is about a profile"],
  ["size(event) && true", "size(event) is a number, but a boolean is needed"],
])("%s is refused", (text, message) => expect(() => run(text)).toThrow(message));

test("a pattern that would backtrack for ever does not", () => {
  const { run } = compileExpression('event.matches("^(a+)+$")', names);
  expect(run({ event: { event: `${"a".repeat(50_000)}!` } })).toBe(false);
});

test("any sum of texts and numbers gives what the reference gives", () => {
  const leaf = fc.constantFrom(
    ...["quantity", "line", "limit", "name", "missing"].map((name) => `properties.${name}`),
    ...["8", '"8"', "string(properties.line)"],
  );
  const { sum } = fc.letrec((tie) => ({
    sum: fc.oneof(
      { maxDepth: 3 },
      leaf,
      { weight: 4, arbitrary: fc.tuple(tie("sum"), tie("sum")).map(([a, b]) => `(${a} + ${b})`) },
      fc.tuple(fc.boolean(), tie("sum"), tie("sum")).map(([test, a, b]) => `(${test} ? ${a} : ${b})`),
    ),
  }));
  const property = fc.property(sum, sum, (a, b) => {
    const text = `[${a}, ${a} - ${b}, ${a} < ${b}, ${a} == ${b}, ${a} in [8, "66", ${b}]]`;
    expect(run(text)).toEqual(evaluate(text, () => properties));
  });
  fc.assert(property, seeded(500));
});

test("any expression that loads gives what the reference gives", () => {
  const fields = ["total", "quantity", "name", "nothing", "missing", "tags", "items[1].price", "items[0]"];
  const leaf = fc.constantFrom(
    ...fields.map((name) => `properties.${name}`),
    "0",
    "3",
    "0.1",
    '"3"',
    '"a"',
    "null",
  );
  const operator = fc.constantFrom("+", "-", "*", "==", "!=", "<", ">=", "in", "&&", "||");
  const { expression } = fc.letrec((tie) => {
    const inner = tie("expression");
    return {
      expression: fc.oneof(
        { maxDepth: 3 },
        leaf,
        fc.tuple(inner, operator, inner).map((parts) => `(${parts.join(" ")})`),
        fc.tuple(inner, operator, inner).map((parts) => `(${parts.join(" ")})`),
        fc.tuple(inner, inner, inner).map(([a, b, c]) => `(${a} ? ${b} : [${c}])`),
        fc.tuple(fc.constantFrom("!", "-", "size"), inner).map(([name, a]) => `${name}(${a})`),
        fc
          .tuple(fc.constantFrom("exists", "all", "filter", "map"), operator, inner)
          .map(([name, op, a]) => `properties.tags.${name}(x, x ${op} ${a})`),
      ),
    };
  });
  const loads = (text: string) => {
    try {
      return Boolean(compileExpression(text, names));
    } catch (error) {
      if (error instanceof UserError) return false;
      throw error;
    }
  };
  const property = fc.property(expression.filter(loads), (text) => {
    expect(run(text)).toEqual(evaluate(text, () => properties));
  });
  fc.assert(property, seeded(1000));
});
