import { asNumber } from "../decimal.ts";
import { quote, suggest, UserError } from "../errors.ts";
import { describeType, type Shape, type ValueType } from "./compiled.ts";

/** Refuses a comparison whose outcome no event could change. `source` is its text. */
export function checkComparison(operator: string, a: Shape, b: Shape, source: string): void {
  const cause = whyNever(operator, a, b);
  if (cause) throw new UserError(`${source} can never ${operator === "!=" ? "fail" : "hold"}: ${cause}`);
}

export function checkMembership(value: Shape, items: Shape[], source: string): void {
  const causes = items.map((item) => whyNever("==", value, item));
  if (causes[0] && causes.every(Boolean)) throw new UserError(`${source} can never hold: ${causes[0]}`);
}

export function checkType(shape: Shape, allowed: ValueType[], source: string): void {
  if (shape.type === "any" || allowed.includes("any") || allowed.includes(shape.type)) return;
  const wanted = allowed.map(describeType).join(" or ");
  throw new UserError(`${source} is ${describeType(shape.type)}, but ${wanted} is needed here.`);
}

/** The shape of a value that is either `a` or `b`. */
export function either(a: Shape, b: Shape): Shape {
  if (a.type === "null") return { type: b.type, texts: b.texts };
  if (b.type === "null") return { type: a.type, texts: a.texts };
  if (a.type !== b.type) return { type: "any" };
  return { type: a.type, texts: a.texts && b.texts && [...a.texts, ...b.texts] };
}

function whyNever(operator: string, a: Shape, b: Shape): string | undefined {
  const ordered = operator !== "==" && operator !== "!=";
  const reason = ordered ? (whyUnordered(a) ?? whyUnordered(b)) : (whyUnequal(a, b) ?? whyUnequal(b, a));
  return reason ?? whyMismatched(a, b);
}

function whyUnordered({ type }: Shape): string | undefined {
  const unordered: ValueType[] = ["null", "boolean", "list", "map"];
  return unordered.includes(type)
    ? `${describeType(type)} is neither less nor greater than anything.`
    : undefined;
}

function whyUnequal(a: Shape, b: Shape): string | undefined {
  const [text, ...others] = b.texts ?? [];
  if (!a.texts || a.texts.length < 2 || text === undefined || others.length > 0) return undefined;
  return a.texts.includes(text) ? undefined : `it is never ${quote(text)}. ${suggest(text, a.texts)}`;
}

function whyMismatched(a: Shape, b: Shape): string | undefined {
  const isOpen = ({ type }: Shape): boolean => type === "any" || type === "null";
  const isNumeric = ({ type, texts }: Shape): boolean =>
    type === "number" ||
    type === "time" ||
    (type === "text" && (texts?.some((text) => asNumber(text) !== undefined) ?? true));
  if (a.type === b.type || isOpen(a) || isOpen(b) || (isNumeric(a) && isNumeric(b))) return undefined;
  const types = [a.type, b.type];
  const hint = types.includes("list")
    ? " To look for an item, write: item in list."
    : types.includes("time")
      ? ' Write a time as "2026-01-31T09:00:00Z".'
      : "";
  return `it compares ${describeType(a.type)} with ${describeType(b.type)}.${hint}`;
}
