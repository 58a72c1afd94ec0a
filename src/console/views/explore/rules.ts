// A rule is one row of menus. The rules become a condition, and a draft attribute for each rule about events.
import { stringify } from "yaml";
import type { Column } from "../../parts/asking/columns.tsx";
import { fieldAt, freeName, membership, quoted } from "../../parts/asking/expressions.ts";
import type { Known } from "../../parts/asking/known.ts";

export const KINDS = ["event", "trait", "attribute", "audience", "consent"] as const;
export type RuleKind = (typeof KINDS)[number];

export interface Rule {
  kind: RuleKind;
  name: string;
  test: string;
  value: string;
  /** These three are for events. An empty window is all time. */
  aggregate: string;
  property: string;
  window: string;
}

export const AGGREGATES: Record<string, string> = {
  count: "number of times",
  sum: "sum of",
  avg: "average of",
  min: "smallest",
  max: "largest",
  distinct: "number of different",
};

const EQUALITIES: Record<string, string> = { is: "==", "is not": "!=" };
const ORDERINGS: Record<string, string> = {
  "is over": ">",
  "is at least": ">=",
  "is under": "<",
  "is at most": "<=",
};
/** What follows the field, for the tests that take no value. */
const STATES: Record<string, string> = {
  "is set": "!= null",
  "is not set": "== null",
  "is granted": "== true",
  "is refused": "== false",
  "is not refused": "!= false",
  "is not stated": "== null",
};
const NUMBER_TESTS = [...Object.keys(EQUALITIES), ...Object.keys(ORDERINGS)];
const FIELD_TESTS = [...NUMBER_TESTS, "contains the text", "has the item", "is set", "is not set"];

export const TESTS: Record<RuleKind, string[]> = {
  event: NUMBER_TESTS,
  trait: FIELD_TESTS,
  attribute: FIELD_TESTS,
  audience: ["includes them", "does not include them"],
  consent: ["is granted", "is refused", "is not refused", "is not stated"],
};

const NUMBER = /^-?\d{1,15}(\.\d+)?$/;
const DATE = /^\d{4}-\d\d-\d\d(T\d\d:\d\d\S*)?$/;

export function newRule(kind: RuleKind): Rule {
  const test = kind === "event" ? "is over" : (TESTS[kind][0] as string);
  return {
    kind,
    name: "",
    test,
    value: kind === "event" ? "0" : "",
    aggregate: "count",
    property: "",
    window: "",
  };
}

export function takesValue({ kind, test }: Rule): boolean {
  return kind !== "audience" && !(test in STATES);
}

/** What a rule still needs. The server would take "1,000" for text, and match nobody without a word. */
export function lackOf(rule: Rule): string | undefined {
  const { kind, name, aggregate, property, test } = rule;
  const value = rule.value.trim();
  if (!name) return `a choice of ${kind === "consent" ? "purpose" : kind}`;
  if (kind === "event" && aggregate !== "count" && !property) return "a property";
  if (kind === "event") return NUMBER.test(value) ? undefined : "a number, such as 1000 or 19.99";
  if (test in ORDERINGS && !NUMBER.test(value) && !DATE.test(value))
    return "a number such as 1000, or a date such as 2026-01-31";
  return takesValue(rule) && !value ? "a value" : undefined;
}

export interface Written {
  where: string;
  definitions: string;
  /** What the rules read, for the table to show. */
  columns: Column[];
}

type Names = Pick<Known, "attributes" | "audiences">;

/** Rules that still lack something are left out. */
export function written(rules: Rule[], match: "all" | "any", names: Names): Written {
  const attributes: Record<string, object> = {};
  // A draft attribute would replace one in force of the same name, and so change the audiences that read it.
  const taken = [...names.attributes, ...names.audiences.map(({ name }) => name)];
  const columnOf = (rule: Rule): Column => {
    const { kind, name } = rule;
    if (kind === "trait") return { name, expression: fieldAt("traits", name) };
    if (kind === "consent") return { name: `consent.${name}`, expression: fieldAt("consent", name) };
    if (kind === "audience") return { name, expression: membership(name, names.audiences, names.attributes) };
    if (kind === "attribute") return { name, expression: name };
    const draft = freeName(draftNameOf(rule), [...taken, ...Object.keys(attributes)]);
    attributes[draft] = attributeOf(rule);
    return { name: draft, expression: draft };
  };
  const parts = rules.filter((rule) => !lackOf(rule)).map((rule) => ({ rule, column: columnOf(rule) }));
  return {
    where: parts
      .map(({ rule, column }) => termOf(column.expression, rule))
      .join(match === "all" ? " && " : " || "),
    definitions: Object.keys(attributes).length > 0 ? stringify({ attributes }, { lineWidth: 0 }) : "",
    columns: parts.map(({ column }) => column),
  };
}

function draftNameOf({ name, aggregate, property }: Rule): string {
  const words = (aggregate === "count" ? name : property).toLowerCase().match(/[a-z\d]+/g) ?? ["events"];
  return [aggregate, "of", ...words].join("_").slice(0, 48);
}

function attributeOf({ name, aggregate, property, window }: Rule): object {
  // The option `event` has no escapes, and gives `${NAME}` and `null` other meanings.
  const isOrdinary = !name.includes("${") && !["null", "~"].includes(name) && name === name.trim();
  return {
    ...(isOrdinary ? { event: name } : { where: `event == ${quoted(name)}` }),
    aggregate,
    ...(aggregate !== "count" && { of: fieldAt("properties", property) }),
    ...(window && { window }),
  };
}

function termOf(field: string, { kind, test, value: typed }: Rule): string {
  const value = typed.trim();
  if (kind === "audience") return test === "includes them" ? field : `!${field}`;
  if (test in STATES) return `${field} ${STATES[test]}`;
  if (test === "contains the text") return `${field}.contains(${quoted(value)})`;
  if (test === "has the item") return `${literalOf(value)} in ${field}`;
  if (test in ORDERINGS || kind === "event")
    return `${field} ${ORDERINGS[test] ?? EQUALITIES[test]} ${NUMBER.test(value) ? value.replace(/^(-?)0+(?=\d)/, "$1") : quoted(value)}`;
  // The menus cannot tell whether a trait was sent as true or as "true".
  if (kind === "trait" && /^(true|false)$/.test(value))
    return `string(${field}) ${EQUALITIES[test]} ${quoted(value)}`;
  return `${field} ${EQUALITIES[test]} ${literalOf(value)}`;
}

/** A numeral such as a postcode with a leading zero stays text. */
function literalOf(value: string): string {
  const isNumber = NUMBER.test(value) && String(Number(value)) === value;
  return isNumber || /^(true|false)$/.test(value) ? value : quoted(value);
}
