import { existsSync } from "node:fs";
import { type Command, InvalidArgumentError } from "commander";
import { UserError } from "../../core/errors.ts";
import { readText } from "../config-file.ts";

/** The `=` of `==` does not end a name, and no name holds the first character of `<=`, `>=` or `!=`. */
const NAMED_COLUMN = /^\s*([\p{L}\p{N}_][\p{L}\p{N}_ .-]*?)\s*=(?!=)(.*)$/su;

type Selected = [name: string, expression: string];

export interface QuestionOptions {
  entity?: string;
  where?: string;
  audience?: string;
  select?: Selected[];
  define?: string;
  at?: string;
}

export function withQuestionOptions(command: Command): Command {
  return command
    .option("--entity <type>", "the entities of this type, such as company, in place of profiles")
    .option("--where <condition>", "only the profiles for which this holds")
    .option("--audience <name>", "only the profiles that are in this audience")
    .option(
      "--select <[name=]expression>",
      "a column, such as spend or email=traits.email; repeatable",
      addColumn,
    )
    .option("--define <file>", "YAML with attributes and audiences that add to those in force")
    .option("--at <time>", "the profiles as of this ISO 8601 time");
}

/** The fields of a request's body. */
export function questionOf({ entity, where, audience, select, define, at }: QuestionOptions): object {
  if (define !== undefined && !existsSync(define)) throw new UserError(`There is no file ${define}.`);
  const definitions = define === undefined ? undefined : readText(define);
  return { entity, where, audience, at, definitions, select: select && Object.fromEntries(select) };
}

function addColumn(text: string, earlier: Selected[] = []): Selected[] {
  const [, name = text.trim(), expression = text] = NAMED_COLUMN.exec(text) ?? [];
  if (expression.trim() === "")
    throw new InvalidArgumentError("Write an expression, such as email=traits.email.");
  if (earlier.some(([other]) => other.toLowerCase() === name.toLowerCase()))
    throw new InvalidArgumentError("Another column has this name. Name it, as in email=traits.email.");
  return [...earlier, [name, expression]];
}
