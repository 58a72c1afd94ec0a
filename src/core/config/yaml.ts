import {
  type Document,
  isMap,
  isNode,
  isPair,
  isScalar,
  isSeq,
  LineCounter,
  type Node,
  parseDocument,
  visit,
} from "yaml";
import { messageOf, UserError } from "../errors.ts";
import { type Config, compileConfig } from "./config.ts";
import { ConfigProblem, type Path } from "./problem.ts";

type Environment = Record<string, string | undefined>;
type Fail = (offset: number, message: string) => never;

/** Sections that may stand with nothing under them, as when their content is commented out. */
const MAY_BE_EMPTY = [
  "identity",
  "ignore",
  "attributes",
  "audiences",
  "entities",
  "consent",
  "policies",
  "actions",
  "syncs",
];

/** Booleans, null and numbers as JSON writes them. 00123 does not match, so it stays text. */
const PLAIN_VALUE = /^(true|false|null|-?(0|[1-9]\d{0,14})(\.\d+)?)$/;

const VARIABLE = /\$\{([A-Za-z_]\w*)\}/g;

const QUOTING_FAULTS = [
  "BLOCK_AS_IMPLICIT_KEY",
  "TAG_RESOLVE_FAILED",
  "UNEXPECTED_TOKEN",
  "BAD_SCALAR_START",
];

/** Its message names the file, the line and the cause. */
export class YamlProblem extends UserError {
  readonly line: number;
  readonly detail: string;

  constructor(fileName: string, line: number, detail: string) {
    super(`${fileName}:${line}: ${detail}`);
    this.line = line;
    this.detail = detail;
  }
}

export function parseConfig(saved: string, fileName: string, environment: Environment): Config {
  return readYaml(saved, fileName, environment, compileConfig);
}

/** `compile` may throw `ConfigProblem`. This throws `YamlProblem`. */
export function readYaml<Result>(
  saved: string,
  fileName: string,
  environment: Environment | undefined,
  compile: (plain: unknown) => Result,
): Result {
  const text = saved.replace(/\r\n?/g, "\n");
  const lineCounter = new LineCounter();
  const fail: Fail = (offset, message) => {
    throw new YamlProblem(fileName, lineCounter.linePos(offset).line, message);
  };

  // The failsafe schema leaves every value as text, so an id such as 00123 keeps its zeros.
  const document = parseDocument(text, { schema: "failsafe", merge: true, lineCounter, prettyErrors: false });
  const [fault] = [...document.errors, ...document.warnings];
  if (fault) {
    const line = text.split("\n")[lineCounter.linePos(fault.pos[0]).line - 1] ?? "";
    fail(fault.pos[0], `this is not valid YAML (${fault.message}).${adviceOn(line, fault.code)}`);
  }
  prepare(document, environment, fail);

  try {
    return compile(toPlain(document, fail));
  } catch (error) {
    if (!(error instanceof ConfigProblem)) throw error;
    const place = error.path.length > 0 ? `${error.path.join(".")}: ` : "";
    return fail(offsetOf(document, error.path), place + error.message);
  }
}

function adviceOn(line: string, faultCode: string): string {
  if (line.includes("\u00a0")) return " The line has a no-break space; type an ordinary one.";
  if (line.startsWith("```")) return " Remove the Markdown fence.";
  return QUOTING_FAULTS.includes(faultCode) ? " If the value is an expression, put it in single quotes." : "";
}

function prepare(document: Document, environment: Environment | undefined, fail: Fail): void {
  visit(document, {
    Pair(_, { key, value }, ancestors) {
      if (isScalar(key) && key.value === "__proto__")
        fail(startOf(key), "__proto__ cannot be used as a name.");
      if (isInTemplate(keysAbove(ancestors))) return undefined;
      const isEmpty = value === null || (isScalar(value) && ["", "~", "null"].includes(String(value.value)));
      return isEmpty && isScalar(key) && MAY_BE_EMPTY.includes(String(key.value)) ? visit.REMOVE : undefined;
    },
    Alias(_, alias) {
      if (!alias.resolve(document)) fail(startOf(alias), `no anchor is named &${alias.source}.`);
    },
    Scalar(role, scalar, ancestors) {
      if (role === "key" || typeof scalar.value !== "string") return;
      const keys = keysAbove(ancestors);
      // No schema says what a template holds, so there 10 is a number and "10" is text.
      if (scalar.type === "PLAIN" && PLAIN_VALUE.test(scalar.value) && isInTemplate(keys)) {
        scalar.value = JSON.parse(scalar.value);
        return;
      }
      scalar.value = scalar.value.replace(
        VARIABLE,
        (variable, name: string, offset: number, text: string) => {
          if (!environment) return fail(startOf(scalar), `${variable} cannot be used here.`);
          const option = requestOptionOf(keys);
          // An error about an expression quotes it, and the variable may be a secret.
          if (
            option === "url"
              ? endsInExpression(text.slice(0, offset))
              : option === "body" && isExpression(ancestors)
          )
            return fail(
              startOf(scalar),
              `${variable} is text, so it cannot be part of an expression in a ${option}.`,
            );
          const value =
            environment[name] ?? fail(startOf(scalar), `the environment variable ${name} is not set.`);
          // In a URL a single brace would begin an expression.
          return option === "url" ? value.replace(/[{}]/g, "$&$&") : value;
        },
      );
    },
  });
}

function keysAbove(ancestors: readonly unknown[]): string[] {
  return ancestors.filter(isPair).map(({ key }) => String(key));
}

/** The option of a webhook, or of a sync's request, that these keys lead into. */
function requestOptionOf([section, , part = "", option]: string[]): string | undefined {
  const isRequest =
    section === "actions" ? part === "webhook" : section === "syncs" && ["add", "remove"].includes(part);
  return isRequest ? option : undefined;
}

function isInTemplate(keys: string[]): boolean {
  const [section, , option] = keys;
  return (
    option === (section === "actions" ? "payload" : section === "syncs" && "record") ||
    requestOptionOf(keys) === "body"
  );
}

function isExpression(ancestors: readonly unknown[]): boolean {
  const map = ancestors.at(-2);
  return isMap(map) && map.items.length === 1 && map.has("value");
}

function endsInExpression(url: string): boolean {
  return url
    .replace(VARIABLE, "")
    .replace(/\{\{|\{[^{}]*\}/g, "")
    .includes("{");
}

function toPlain(document: Document, fail: Fail): unknown {
  try {
    return document.toJS() || {};
  } catch (error) {
    return fail(0, `this is not valid YAML (${messageOf(error)}).`);
  }
}

/** Where the deepest part of `path` that is in the file starts. */
function offsetOf(document: Document, path: Path): number {
  let node: unknown = document.contents;
  let offset = isNode(node) ? startOf(node) : 0;
  for (const step of path) {
    const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && key.value === step) : undefined;
    node = isSeq(node) ? node.items[Number(step)] : pair?.value;
    const mark = pair?.key ?? node;
    if (isNode(mark)) offset = startOf(mark);
  }
  return offset;
}

function startOf(node: Node): number {
  return node.range?.[0] ?? 0;
}
