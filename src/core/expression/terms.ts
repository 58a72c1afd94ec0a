import { type ASTNode, parse, serialize } from "@marcbachmann/cel-js";
import type { Json, JsonObject } from "../json.ts";
import { compileExpression } from "./compile.ts";
import { asOutput, type Names } from "./compiled.ts";

/** A whole map would say more than the condition has read, so only its named fields are shown. */
const MAPS = ["traits", "consent", "properties", "context", "ids"];

/** One of the parts of a condition that `&&` and `||` join, with the values that it reads. */
export interface Term {
  expression: string;
  value: Json;
  values: JsonObject;
}

/** The condition must be known to compile. */
export function compileTerms<Scope>(condition: string, names: Names<Scope>): (scope: Scope) => Term[] {
  const split = (node: ASTNode): ASTNode[] =>
    node.op === "&&" || node.op === "||" ? node.args.flatMap(split) : [node];
  const isFieldOfMap = (node: ASTNode): boolean =>
    node.op === "." && (node.args[0].op === "id" ? isMap(node.args[0].args) : isFieldOfMap(node.args[0]));
  const isMap = (name: string): boolean =>
    names.all.includes(name) && (MAPS.includes(name) || isEntity(name));
  const isEntity = (name: string): boolean => names.get(name)?.members !== undefined;
  const readsOf = (part: unknown): string[] => {
    if (Array.isArray(part)) return part.flatMap(readsOf);
    if (typeof part !== "object" || part === null || !("op" in part)) return [];
    const node = part as ASTNode;
    if (node.op === "id")
      return names.all.includes(node.args) && (!isMap(node.args) || isEntity(node.args)) ? [node.args] : [];
    return isFieldOfMap(node) ? [serialize(node)] : readsOf(node.args);
  };
  const runOf = (source: string): ((scope: Scope) => Json) => asOutput(compileExpression(source, names)).run;
  const terms = split(parse(condition).ast).map((node) => ({
    expression: serialize(node),
    run: runOf(serialize(node)),
    reads: [...new Set(readsOf(node))].map((read) => [read, runOf(read)] as const),
  }));
  return (scope) =>
    terms.map(({ expression, run, reads }) => ({
      expression,
      value: run(scope),
      values: Object.fromEntries(reads.map(([read, runRead]) => [read, runRead(scope)])),
    }));
}
