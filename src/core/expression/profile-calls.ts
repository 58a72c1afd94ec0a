import { hash } from "node:crypto";
import type { ASTNode } from "@marcbachmann/cel-js";
import type { Calendar } from "../calendar.ts";
import { DURATION_UNITS, parseDuration } from "../duration.ts";
import { UserError } from "../errors.ts";
import type { Json } from "../json.ts";
import { parseTimestamp } from "../timestamp.ts";
import { paidFor } from "./budget.ts";
import { checkType } from "./checks.ts";
import type { Compiled, ProfileAccess } from "./compiled.ts";
import { type Call, sourceOf } from "./syntax.ts";

const BARE_DATE = /^\s*\d{4}-?\d\d-?\d\d\s*$/;

export function compileReached<Scope>(call: Call<Scope>): Compiled<Scope> {
  const { args, names, compile } = call;
  const { calendar, hasReached } = accessIn(call);
  const [timeNode, offsetNode] = args;
  const [, sign, length = ""] = /^([+-]?)(.*)$/.exec(literalText(offsetNode) ?? "") ?? [];
  const lengthMs = offsetNode ? parseDuration(length) : 0;
  if (!timeNode || args.length > 2 || lengthMs === undefined) {
    throw new UserError(
      `reached is written reached(time) or reached(time, "-3d"), with the offset in quotes (${DURATION_UNITS}).`,
    );
  }
  const offsetMs = sign === "-" ? -lengthMs : lengthMs;
  const start = compile(timeNode, names);
  checkType(start, ["time", "text", "number"], sourceOf(timeNode));
  if (start.texts?.every((text) => parseTimestamp(text) === undefined))
    throw new UserError(`${sourceOf(timeNode)} is not a time.`);
  return {
    type: "boolean",
    run(scope) {
      const value = paidFor(start.run(scope));
      const time = start.type === "time" && typeof value === "number" ? value : instantOf(value, calendar);
      return time !== undefined && hasReached(scope, Math.round(time) + offsetMs);
    },
  };
}

export function compileBucket<Scope>(call: Call<Scope>): Compiled<Scope> {
  const { idOf } = accessIn(call);
  const name = call.args.length === 1 ? literalText(call.args[0]) : undefined;
  if (name === undefined) throw new UserError('bucket is written bucket("a name in quotes").');
  return {
    type: "number",
    run: (scope) => Number.parseInt(hash("sha256", `${name}:${idOf(scope)}`).slice(0, 8), 16) % 100,
  };
}

function instantOf(value: Json, calendar: Calendar): number | undefined {
  const time = parseTimestamp(value);
  return time !== undefined && typeof value === "string" && BARE_DATE.test(value)
    ? calendar.midnightOf(time)
    : time;
}

function literalText(node: ASTNode | undefined): string | undefined {
  return node?.op === "value" && typeof node.args === "string" ? node.args : undefined;
}

function accessIn<Scope>({ name, names }: Call<Scope>): ProfileAccess<Scope> {
  if (names.profile) return names.profile;
  throw new UserError(`${name}() is about a profile, not an event. Use it in a "value" or an audience.`);
}
