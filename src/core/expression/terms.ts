import { type ASTNode, parse, serialize } from "@marcbachmann/cel-js";

/** The parts of a condition that `&&` and `||` join, each with the attributes and traits that it reads. */
export function termsOf(condition: string, attributes: string[]): { expression: string; reads: string[] }[] {
  const split = (node: ASTNode): ASTNode[] =>
    node.op === "&&" || node.op === "||" ? node.args.flatMap(split) : [node];
  const readsOf = (part: unknown): string[] => {
    if (Array.isArray(part)) return part.flatMap(readsOf);
    if (typeof part !== "object" || part === null || !("op" in part)) return [];
    const node = part as ASTNode;
    if (node.op === "id") return attributes.includes(node.args) ? [node.args] : [];
    const isTrait = node.op === "." && node.args[0].op === "id" && node.args[0].args === "traits";
    return isTrait ? [serialize(node)] : readsOf(node.args);
  };
  return split(parse(condition).ast).map((node) => ({
    expression: serialize(node),
    reads: [...new Set(readsOf(node))],
  }));
}
