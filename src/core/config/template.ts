import { compileExpression } from "../expression/compile.ts";
import { asOutput, type Names } from "../expression/compiled.ts";
import { isObject, type Json } from "../json.ts";
import { at, type Path } from "./problem.ts";

/** Compiles JSON in which a map whose only key is `value` is an expression. */
export function compileTemplate<Scope>(
  path: Path,
  template: Json,
  names: Names<Scope>,
): (scope: Scope) => Json {
  if (typeof template !== "object" || template === null) return () => template;
  if (isExpression(template)) {
    const source = typeof template.value === "string" ? template.value : JSON.stringify(template.value);
    return at([...path, "value"], () => asOutput(compileExpression(source, names)).run);
  }
  const parts = Object.entries(template).map(
    ([key, part]) => [key, compileTemplate([...path, key], part, names)] as const,
  );
  return Array.isArray(template)
    ? (scope) => parts.map(([, part]) => part(scope))
    : (scope) => Object.fromEntries(parts.map(([key, part]) => [key, part(scope)]));
}

export function hasExpression(template: Json): boolean {
  if (typeof template !== "object" || template === null) return false;
  return isExpression(template) || Object.values(template).some(hasExpression);
}

function isExpression(template: Json): template is { value: Json } {
  return isObject(template) && Object.keys(template).join() === "value";
}
