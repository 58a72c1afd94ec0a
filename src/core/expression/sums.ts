import type { Json } from "../json.ts";
import type { Compiled, Operand, ValueType } from "./compiled.ts";
import { ARITHMETIC, concatenate } from "./operators.ts";

// `+` joins two texts, even if they are numerals. But many senders write prices as text, so two fields of unknown
// type are added where their sum is used as a number. That can depend on the event: `a + b > c` is such a use only if
// `c` holds a number. So a sum works out both results, and whatever uses it takes the one that it needs.

export function compileSum<Scope>(type: ValueType, a: Compiled<Scope>, b: Compiled<Scope>): Compiled<Scope> {
  const [left, right] = [operandOf(a), operandOf(b)];
  const operand = (scope: Scope): Operand => plus(left(scope), right(scope));
  return { type, operand, run: (scope) => operand(scope).value };
}

/** For a place that always needs a number, such as a product or the `of` of `sum`. */
export function usedAsNumber<Scope>(compiled: Compiled<Scope>): Compiled<Scope> {
  const { type, operand } = compiled;
  return operand ? { type, run: (scope) => operand(scope).inArithmetic } : compiled;
}

/** The operand's value when it is compared with `other`. */
export function beside(other: Json, { value, inArithmetic }: Operand): Json {
  return typeof other === "number" ? inArithmetic : value;
}

export function operandOf<Scope>({ type, run, operand }: Compiled<Scope>): (scope: Scope) => Operand {
  return operand ?? ((scope) => plain(run(scope), type === "text"));
}

function plus(a: Operand, b: Operand): Operand {
  const joined = concatenate(a.value, b.value);
  if (joined !== null && (a.isText || b.isText)) return plain(joined, true);
  const added = ARITHMETIC["+"](a.inArithmetic, b.inArithmetic);
  return joined === null ? plain(added, false) : { value: joined, inArithmetic: added, isText: false };
}

function plain(value: Json, isText: boolean): Operand {
  return { value, inArithmetic: value, isText };
}
