import { createHash } from "node:crypto";
import { type ASTNode, parse } from "@marcbachmann/cel-js";
import { DateTime } from "luxon";
import { asJsonNumber, calculate, isNumeric, type Operator } from "./numbers.ts";
import type { Json } from "./types.ts";
import { compareText, field, isObject } from "./values.ts";
import { durationMs } from "./windows.ts";

/** Gives the value of a top-level name. */
export type Scope = (name: string) => Json;

export function withName(scope: Scope, name: string, value: Json): Scope {
  return (wanted) => (wanted === name ? value : scope(wanted));
}

const parsed = new Map<string, ASTNode>();

export function evaluate(text: string, scope: Scope): Json {
  return walk(treeOf(text), scope);
}

/** For the `of` of an aggregate that needs a number. */
export function evaluateAsNumber(text: string, scope: Scope): Json {
  return asNumber(treeOf(text), scope);
}

function treeOf(text: string): ASTNode {
  // YAML hands over `of: 1` as a number.
  const ast = parsed.get(text) ?? parse(String(text)).ast;
  parsed.set(text, ast);
  return ast;
}

export function holds(text: string, scope: Scope): boolean {
  return evaluate(text, scope) === true;
}

function walk(node: ASTNode, scope: Scope): Json {
  const value = (child: ASTNode) => walk(child, scope);
  const compared = ([a, b]: ASTNode[]): [Json, Json] => [
    beside(value(b), a, scope),
    beside(value(a), b, scope),
  ];
  switch (node.op) {
    case "value":
      return literal(node.args);
    case "id":
      return scope(node.args);
    case "list":
      return node.args.map(value);
    case "map":
      return Object.fromEntries(node.args.map(([key, entry]) => [String(value(key)), value(entry)]));
    case ".": {
      // An entity's name gives its key, and the same name with a dot gives its members.
      const members = node.args[0].op === "id" ? scope(`${node.args[0].args}.`) : null;
      return field(members ?? value(node.args[0]), node.args[1]);
    }
    case "[]":
      return index(value(node.args[0]), value(node.args[1]));
    case "?:":
      return value(node.args[0]) === true ? value(node.args[1]) : value(node.args[2]);
    case "&&":
      return value(node.args[0]) === true && value(node.args[1]) === true;
    case "||":
      return value(node.args[0]) === true || value(node.args[1]) === true;
    case "!_":
      return value(node.args) !== true;
    case "-_": {
      const operand = asNumber(node.args, scope);
      return isNumeric(operand) ? asJsonNumber(-Number(operand)) : null;
    }
    case "==":
      return equal(...compared(node.args));
    case "!=":
      return !equal(...compared(node.args));
    case "<":
      return order(...compared(node.args)) < 0;
    case "<=":
      return order(...compared(node.args)) <= 0;
    case ">":
      return order(...compared(node.args)) > 0;
    case ">=":
      return order(...compared(node.args)) >= 0;
    case "in":
      return isIn(node.args[0], value(node.args[1]), scope);
    case "+": {
      const [a, b] = node.args.map(value);
      if (typeof a === "string" && typeof b === "string") return a + b;
      if (Array.isArray(a) && Array.isArray(b)) return [...a, ...b];
      return arithmetic("+", node.args, scope);
    }
    case "-":
    case "*":
    case "/":
    case "%":
      return arithmetic(node.op, node.args, scope);
    case "call":
      return call(node.args[0], node.args[1], scope);
    case "rcall":
      return call(node.args[0], [node.args[1], ...node.args[2]], scope);
    default:
      throw new Error(`The reference has no operator ${node.op}`);
  }
}

function literal(value: unknown): Json {
  return value === null || typeof value === "string" || typeof value === "boolean" ? value : Number(value);
}

function index(container: Json, key: Json): Json {
  if (Array.isArray(container)) return typeof key === "number" ? (container[key] ?? null) : null;
  return typeof key === "string" ? field(container, key) : null;
}

/** NaN when the two have no order, which makes every comparison false. */
function order(a: Json, b: Json): number {
  if (typeof a === "string" && typeof b === "string") return compareText(a, b);
  if (typeof a === "boolean" && typeof b === "boolean") return Number(a) - Number(b);
  if (isNumeric(a) && isNumeric(b)) return Number(a) - Number(b);
  return Number.NaN;
}

function equal(a: Json, b: Json): boolean {
  if (Array.isArray(a) && Array.isArray(b)) {
    return a.length === b.length && a.every((item, i) => equal(item, b[i] ?? null));
  }
  if (isObject(a) && isObject(b)) {
    const keys = Object.keys(a);
    if (keys.length !== Object.keys(b).length) return false;
    return keys.every((key) => Object.hasOwn(b, key) && equal(field(a, key), field(b, key)));
  }
  return a === b || order(a, b) === 0;
}

function isIn(node: ASTNode, container: Json, scope: Scope): boolean {
  if (Array.isArray(container)) return container.some((item) => equal(beside(item, node, scope), item));
  const wanted = walk(node, scope);
  return isObject(container) && typeof wanted === "string" && Object.hasOwn(container, wanted);
}

function arithmetic(operator: Operator, operands: ASTNode[], scope: Scope): Json {
  const [a, b] = operands.map((operand) => asNumber(operand, scope));
  return isNumeric(a) && isNumeric(b) ? calculate(operator, a, b) : null;
}

function beside(other: Json, node: ASTNode, scope: Scope): Json {
  return typeof other === "number" ? asNumber(node, scope) : walk(node, scope);
}

/** The value where a number is needed. There, a sum of fields of unknown type is added even if they hold text. */
function asNumber(node: ASTNode, scope: Scope): Json {
  const chosen = branchTaken(node, scope);
  return chosen.op === "+" && isOnlyFields(chosen, scope)
    ? arithmetic("+", chosen.args, scope)
    : walk(chosen, scope);
}

/** The event's own fields that are always text. The reference takes every attribute's type as unknown. */
const TEXT_NAMES = ["id", "type", "event", "date", "source"];

function isOnlyFields(node: ASTNode, scope: Scope): boolean {
  const chosen = branchTaken(node, scope);
  if (chosen.op === "+") return chosen.args.every((operand) => isOnlyFields(operand, scope));
  return chosen.op === "." || chosen.op === "[]" || (chosen.op === "id" && !TEXT_NAMES.includes(chosen.args));
}

function branchTaken(node: ASTNode, scope: Scope): ASTNode {
  if (node.op !== "?:") return node;
  return branchTaken(node.args[walk(node.args[0], scope) === true ? 1 : 2], scope);
}

function call(name: string, args: ASTNode[], scope: Scope): Json {
  if (name === "has") return has(args[0], scope);
  if (["exists", "all", "filter", "map"].includes(name)) return loop(name, args, scope);
  const [a = null, b = null] = args.map((arg) => walk(arg, scope));
  const bothText = typeof a === "string" && typeof b === "string";
  switch (name) {
    case "size":
      if (typeof a === "string" || Array.isArray(a)) return [...a].length;
      return isObject(a) ? Object.keys(a).length : null;
    case "reached":
      return reached(a, b, scope("(profile)"));
    case "bucket":
      return (
        createHash("sha256")
          .update(`${a}:${scope("(profile)").id}`)
          .digest()
          .readUInt32BE() % 100
      );
    case "string":
      return typeof a === "object" ? null : String(a);
    case "lowerAscii":
      return typeof a === "string" ? a.replace(/[A-Z]/g, (letter) => letter.toLowerCase()) : null;
    case "contains":
      return bothText && a.includes(b);
    case "startsWith":
      return bothText && a.startsWith(b);
    case "endsWith":
      return bothText && a.endsWith(b);
    case "matches":
      return bothText && matches(a, b);
    default:
      throw new Error(`The reference has no function ${name}`);
  }
}

/** Knows only ISO 8601 text. */
function reached(time: Json, offset: Json, { now, zone }): boolean {
  if (typeof time !== "string") return false;
  const start = DateTime.fromISO(time, { zone: time.includes("T") ? "UTC" : zone }).toMillis();
  const length = offset === null ? 0 : durationMs(String(offset).replace("-", ""));
  return now >= start + (String(offset).startsWith("-") ? -length : length);
}

function has(selection: ASTNode | undefined, scope: Scope): boolean {
  if (selection?.op !== ".") throw new Error("has() takes a field, such as properties.total");
  const owner = walk(selection.args[0], scope);
  return isObject(owner) && Object.hasOwn(owner, selection.args[1]);
}

function loop(name: string, [target, variable, body, transform]: ASTNode[], scope: Scope): Json {
  if (!target || variable?.op !== "id" || !body) throw new Error(`${name}() takes a name and an expression`);
  const items = walk(target, scope);
  if (!Array.isArray(items)) return name === "exists" || name === "all" ? false : null;
  const apply = (node: ASTNode, item: Json) => walk(node, withName(scope, variable.args, item));
  const passes = (item: Json) => apply(body, item) === true;
  if (name === "exists") return items.some(passes);
  if (name === "all") return items.every(passes);
  if (name === "filter") return items.filter(passes);
  if (transform) return items.filter(passes).map((item) => apply(transform, item));
  return items.map((item) => apply(body, item));
}

/** Right only for the syntax that JavaScript and RE2 share, plus a leading `(?i)`. */
function matches(text: string, pattern: string): boolean {
  try {
    const anyCase = pattern.startsWith("(?i)");
    return (anyCase ? new RegExp(pattern.slice(4), "i") : new RegExp(pattern)).test(text);
  } catch {
    return false;
  }
}
