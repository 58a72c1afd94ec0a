import { type ASTNode, ParseError, parse } from "@marcbachmann/cel-js";
import { quote, suggest, UserError } from "../errors.ts";
import { field, type Json } from "../json.ts";
import { paidFor } from "./budget.ts";
import { compileCall } from "./calls.ts";
import { checkComparison, checkMembership, checkType, either } from "./checks.ts";
import { asOutput, type Compiled, comparableTo, type Names, type ValueType } from "./compiled.ts";
import { ARITHMETIC, COMPARISONS, index, isIn, isKey } from "./operators.ts";
import { beside, compileSum, operandOf, usedAsNumber } from "./sums.ts";
import { type Compiler, sourceOf } from "./syntax.ts";

/** Compiles CEL syntax to closures. CEL's own evaluators fail on missing fields and mixed numbers. */
export function compileExpression<Scope>(text: string, names: Names<Scope>): Compiled<Scope> {
  try {
    return compile(parse(text).ast, names);
  } catch (error) {
    if (!(error instanceof ParseError)) throw error;
    const rest = text.slice(error.range?.start ?? 0).trim();
    const place = rest === "" ? "at its end" : `at ${quote(rest)}`;
    const hint = rest.startsWith("=")
      ? " Compare with ==."
      : /^(and|or) /i.test(rest)
        ? " Write && or ||."
        : "";
    throw new UserError(`cannot read the expression ${place} (${error.summary}).${hint}`);
  }
}

export function compileCondition<Scope>(text: string, names: Names<Scope>): (scope: Scope) => boolean {
  const condition = compileExpression(text, names);
  checkType(condition, ["boolean"], text.trim());
  return (scope) => condition.run(scope) === true;
}

/** Splits a condition at `&&` into the parts that must all be true. The condition must be known to compile. */
export function conjunctsOf(text: string): (<Scope>(names: Names<Scope>) => Compiled<Scope>)[] {
  const split = (node: ASTNode): ASTNode[] => (node.op === "&&" ? node.args.flatMap(split) : [node]);
  return split(parse(text).ast).map((node) => (names) => compile(node, names));
}

const compile: Compiler = <Scope>(node: ASTNode, names: Names<Scope>): Compiled<Scope> => {
  const operand = (child: ASTNode, ...allowed: ValueType[]): Compiled<Scope> => {
    const compiled = compile(child, names);
    if (allowed.length > 0) checkType(compiled, allowed, sourceOf(child));
    return compiled;
  };

  switch (node.op) {
    case "value":
      return literal(node.args);
    case "id": {
      const named = names.get(node.args);
      if (named) return named;
      throw new UserError(`unknown name ${quote(node.args)}. ${suggest(node.args, names.all)}`);
    }
    case ".": {
      const [whole, key] = node.args;
      const compiled = operand(whole);
      const { members, run } = compiled;
      const member = members?.get(key);
      if (member) return member;
      if (members) throw new UserError(`unknown name ${quote(sourceOf(node))}. ${suggest(key, members.all)}`);
      checkType(compiled, ["map"], sourceOf(whole));
      return { type: "any", run: (scope) => field(run(scope), key) };
    }
    case "[]":
      return binary("any", index, operand(node.args[0], "list", "map"), operand(node.args[1]));
    case "list": {
      const items = node.args.map((item) => asOutput(operand(item)));
      return { type: "list", run: (scope) => paidFor(items.map((item) => item.run(scope))) };
    }
    case "map": {
      const entries = node.args.map(([key, value]) => [operand(key), asOutput(operand(value))] as const);
      const entriesIn = (scope: Scope): [Json, Json][] =>
        entries.map(([key, value]) => [key.run(scope), value.run(scope)]);
      return {
        type: "map",
        run: (scope) => paidFor(Object.fromEntries(entriesIn(scope).filter(([key]) => isKey(key)))),
      };
    }
    case "?:": {
      const test = operand(node.args[0], "boolean");
      const [yes, no] = [operand(node.args[1]), operand(node.args[2])];
      const shape = either(yes, no);
      const [ifTrue, ifFalse] = shape.type === "time" ? [yes, no] : [asOutput(yes), asOutput(no)];
      const [operandIfTrue, operandIfFalse] = [operandOf(ifTrue), operandOf(ifFalse)];
      return {
        ...shape,
        run: (scope) => (test.run(scope) === true ? ifTrue : ifFalse).run(scope),
        operand: (scope) => (test.run(scope) === true ? operandIfTrue : operandIfFalse)(scope),
      };
    }
    case "&&":
    case "||": {
      const [a, b] = [operand(node.args[0], "boolean").run, operand(node.args[1], "boolean").run];
      return node.op === "&&"
        ? { type: "boolean", run: (scope) => a(scope) === true && b(scope) === true }
        : { type: "boolean", run: (scope) => a(scope) === true || b(scope) === true };
    }
    case "!_": {
      const { run } = operand(node.args, "boolean");
      return { type: "boolean", run: (scope) => run(scope) !== true };
    }
    case "-_":
      return binary(
        "number",
        ARITHMETIC["*"],
        literal(-1),
        usedAsNumber(operand(node.args, "number", "text")),
      );
    case "in": {
      const [valueNode, list] = node.args;
      const value = asOutput(operand(valueNode));
      if (list.op === "list")
        checkMembership(
          value,
          list.args.map((item) => asOutput(operand(item))),
          sourceOf(node),
        );
      return membership(value, operand(list, "list", "map"));
    }
    case "==":
    case "!=":
    case "<":
    case "<=":
    case ">":
    case ">=": {
      const [left, right] = [operand(node.args[0]), operand(node.args[1])];
      const [a, b] = [comparableTo(right, left), comparableTo(left, right)];
      checkComparison(node.op, a, b, sourceOf(node));
      return comparison(COMPARISONS[node.op], a, b);
    }
    case "+":
    case "-":
    case "*":
    case "/":
    case "%": {
      const [a, b] = [operand(node.args[0]), operand(node.args[1])];
      const type = arithmeticType(node.op, a.type, b.type);
      return node.op === "+"
        ? compileSum(type, a, b)
        : binary(type, ARITHMETIC[node.op], usedAsNumber(a), usedAsNumber(b));
    }
    case "call":
      return compileCall(node.args[0], node.args[1], names, compile);
    case "rcall":
      return compileCall(node.args[0], [node.args[1], ...node.args[2]], names, compile);
    default:
      throw new UserError(`${sourceOf(node)} is not supported. A missing field is null already.`);
  }
};

function literal<Scope>(parsed: unknown): Compiled<Scope> {
  if (parsed instanceof Uint8Array) throw new UserError("bytes are not supported. Write text in quotes.");
  if (parsed === null) return { type: "null", run: () => null };
  if (typeof parsed === "boolean") return { type: "boolean", run: () => parsed };
  if (typeof parsed === "string") return { type: "text", texts: [parsed], run: () => parsed };
  const number = Number(parsed);
  return { type: "number", run: () => number };
}

function binary<Scope>(
  type: ValueType,
  operate: (a: Json, b: Json) => Json,
  { run: a }: Compiled<Scope>,
  { run: b }: Compiled<Scope>,
): Compiled<Scope> {
  return { type, run: (scope) => operate(a(scope), b(scope)) };
}

function comparison<Scope>(
  compare: (a: Json, b: Json) => Json,
  a: Compiled<Scope>,
  b: Compiled<Scope>,
): Compiled<Scope> {
  if (!a.operand && !b.operand) return binary("boolean", compare, a, b);
  const [leftIn, rightIn] = [operandOf(a), operandOf(b)];
  return {
    type: "boolean",
    run(scope) {
      const [left, right] = [leftIn(scope), rightIn(scope)];
      return compare(beside(right.value, left), beside(left.value, right));
    },
  };
}

function membership<Scope>(value: Compiled<Scope>, container: Compiled<Scope>): Compiled<Scope> {
  const { operand } = value;
  if (!operand) return binary("boolean", isIn, value, container);
  return {
    type: "boolean",
    run(scope) {
      const [wanted, items] = [operand(scope), container.run(scope)];
      return Array.isArray(items)
        ? paidFor(items).some((item) => COMPARISONS["=="](beside(item, wanted), item))
        : isIn(wanted.value, items);
    },
  };
}

function arithmeticType(operator: string, a: ValueType, b: ValueType): ValueType {
  const shiftsTime =
    (a === "time") !== (b === "time") && (operator === "+" || (operator === "-" && a === "time"));
  if (shiftsTime) return "time";
  if (operator !== "+" || a === "number" || b === "number") return "number";
  return a === "text" && b === "text" ? "text" : "any";
}
