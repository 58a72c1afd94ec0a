import type { ASTNode } from "@marcbachmann/cel-js";
import type { Compiled, Names } from "./compiled.ts";

export type Compiler = <Scope>(node: ASTNode, names: Names<Scope>) => Compiled<Scope>;

export function sourceOf(node: ASTNode): string {
  return node.input.slice(node.start, node.end).replace(/\s+/g, " ");
}

export interface Call<Scope> {
  name: string;
  args: ASTNode[];
  names: Names<Scope>;
  compile: Compiler;
}
