import type { ASTNode } from "@marcbachmann/cel-js";
import { RE2JS } from "re2js";
import { messageOf, quote, suggest, UserError } from "../errors.ts";
import { isObject, type Json } from "../json.ts";
import { paidFor, spend } from "./budget.ts";
import { checkType } from "./checks.ts";
import { asOutput, type Compiled, type Names } from "./compiled.ts";
import { FUNCTIONS, MACROS, type Macro, type PlainFunction } from "./functions.ts";
import { isIn } from "./operators.ts";
import { compileBucket, compileReached } from "./profile-calls.ts";
import { type Call, type Compiler, sourceOf } from "./syntax.ts";

export const FUNCTION_NAMES = [...FUNCTIONS.keys(), ...MACROS.keys(), "has", "matches", "reached", "bucket"];

/** `args` begins with the receiver, if the call has one. */
export function compileCall<Scope>(
  name: string,
  args: ASTNode[],
  names: Names<Scope>,
  compile: Compiler,
): Compiled<Scope> {
  const call: Call<Scope> = { name, args, names, compile };
  const plain = FUNCTIONS.get(name);
  if (plain) return compilePlain(call, plain);
  const macro = MACROS.get(name);
  if (macro) return compileMacro(call, macro);
  if (name === "has") return compileHas(call);
  if (name === "matches") return compileMatches(call);
  if (name === "reached") return compileReached(call);
  if (name === "bucket") return compileBucket(call);
  throw new UserError(`unknown function ${quote(name)}. ${suggest(name, FUNCTION_NAMES)}`);
}

function compilePlain<Scope>(
  { name, args, names, compile }: Call<Scope>,
  { type, takes, call }: PlainFunction,
): Compiled<Scope> {
  if (args.length !== takes.length) {
    throw new UserError(`${name} is written ${takes.length === 1 ? `${name}(x)` : `x.${name}(y)`}.`);
  }
  const [a, b] = args.map((node, place) => {
    const argument = type === "number" ? compile(node, names) : asOutput(compile(node, names));
    checkType(argument, takes.slice(place, place + 1), sourceOf(node));
    return argument.run;
  });
  const run = (scope: Scope): Json => call(paidFor(a?.(scope) ?? null), paidFor(b?.(scope) ?? null));
  const [only] = args;
  if (args.length === 1 && only?.op === "value" && run(undefined as Scope) === null) {
    throw new UserError(`${name}() cannot read ${sourceOf(only)}.`);
  }
  return { type, run };
}

function compileMacro<Scope>(call: Call<Scope>, macro: Macro): Compiled<Scope> {
  const { name, args, names, compile } = call;
  const [listNode, variable] = args;
  const bodyNode = args.at(-1);
  // `list.map(x, test, result)` filters first.
  const filters = name === "map" && args.length === 4;
  if ((args.length !== 3 && !filters) || !listNode || variable?.op !== "id" || !bodyNode) {
    throw new UserError(`${name} is written list.${name}(x, an expression of x).`);
  }
  const list = filters ? compileCall("filter", args.slice(0, 3), names, compile) : compile(listNode, names);
  checkType(list, ["list", "map"], sourceOf(listNode));

  // Evaluation is synchronous and never re-enters, so one slot for the variable is enough.
  let current: Json = null;
  const bound: Compiled<Scope> = { type: "any", run: () => current };
  const body = asOutput(
    compile(bodyNode, {
      ...names,
      all: [...names.all, variable.args],
      get: (wanted) => (wanted === variable.args ? bound : names.get(wanted)),
    }),
  );
  const bodySteps = sourceOf(bodyNode).length;
  return {
    type: macro.type,
    run(scope) {
      const value = list.run(scope);
      const items = isObject(value) ? paidFor(Object.keys(value)) : value;
      if (!Array.isArray(items)) return macro.type === "boolean" ? false : null;
      return macro.call(items, (item) => {
        spend(bodySteps);
        current = item;
        return body.run(scope);
      });
    },
  };
}

function compileHas<Scope>({ args, names, compile }: Call<Scope>): Compiled<Scope> {
  const [access] = args;
  if (args.length !== 1 || access?.op !== ".") throw new UserError("has is written has(properties.name).");
  const [parentNode, key] = access.args;
  const parent = compile(parentNode, names);
  if (parent.members) throw new UserError(`${sourceOf(access)} is always there. Compare it with null.`);
  return {
    type: "boolean",
    run(scope) {
      const value = parent.run(scope);
      return isObject(value) && isIn(key, value);
    },
  };
}

/** RE2 takes linear time on any text. The pattern is fixed, so that no event can supply a costly one. */
function compileMatches<Scope>({ args, names, compile }: Call<Scope>): Compiled<Scope> {
  const [textNode, patternNode] = args;
  if (args.length !== 2 || !textNode || patternNode?.op !== "value" || typeof patternNode.args !== "string") {
    throw new UserError('matches is written text.matches("a pattern in quotes").');
  }
  const text = asOutput(compile(textNode, names));
  checkType(text, ["text"], sourceOf(textNode));
  let pattern: RE2JS;
  try {
    pattern = RE2JS.compile(patternNode.args);
  } catch (error) {
    throw new UserError(`${sourceOf(patternNode)} is not an RE2 pattern (${messageOf(error)}).`);
  }
  // At worst, RE2 runs every instruction of the pattern for each character.
  const instructions = pattern.programSize();
  return {
    type: "boolean",
    run(scope) {
      const value = text.run(scope);
      return typeof value === "string" && pattern.test(paidFor(value, instructions));
    },
  };
}
