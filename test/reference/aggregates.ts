import { evaluate, evaluateAsNumber, holds, type Scope } from "./expressions.ts";
import { fromBillionths, toBillionths } from "./numbers.ts";
import type { AttributeConfig, Event, EventFilter, Json } from "./types.ts";
import { valueKey } from "./values.ts";
import { durationMs } from "./windows.ts";

/** An event, or with `each` one of its items. */
export interface Input {
  event: Event;
  scope: Scope;
}

export function passes({ event, scope }: Input, filter: EventFilter): boolean {
  if (filter.event !== undefined && ![filter.event].flat().includes(event.event)) return false;
  return filter.where === undefined || holds(filter.where, scope);
}

/** `candidates` come oldest first. */
export function aggregate(attribute: AttributeConfig, candidates: Input[]): Json {
  const { of, limit = 10 } = attribute;
  const inputs = candidates.filter(({ scope }) => of === undefined || evaluate(of, scope) !== null);
  const values = of === undefined ? [] : inputs.map(({ scope }) => evaluate(of, scope));
  const amounts = of === undefined ? [] : inputs.map(({ scope }) => evaluateAsNumber(of, scope));
  const numbers = amounts.flatMap((value) => toBillionths(value) ?? []).sort((a, b) => Number(a - b));
  const [least, greatest] = [numbers.at(0), numbers.at(-1)];
  const total = numbers.reduce((sum, number) => sum + number, 0n);
  const isTime = ["time", "receivedAt"].includes(String(of).trim());
  const show = (value: Json) => (isTime ? new Date(Math.round(Number(value))).toISOString() : value);

  switch (attribute.aggregate) {
    case "count":
      return inputs.length;
    case "sum":
      return fromBillionths(total);
    case "avg":
      return numbers.length === 0 ? null : show(fromBillionths(total, numbers.length));
    case "min":
      return least === undefined ? null : show(fromBillionths(least));
    case "max":
      return greatest === undefined ? null : show(fromBillionths(greatest));
    case "first":
      return values.map(show).at(0) ?? null;
    case "last":
      return values.map(show).at(-1) ?? null;
    case "distinct":
      return unique(values).length;
    case "list": {
      const ordered = attribute.order === "oldest" ? values : [...values].reverse();
      return (attribute.unique ? unique(ordered) : ordered).slice(0, limit).map(show);
    }
    case "top":
      return mostFrequent(values).slice(0, limit).map(show);
    case "tally":
      return tally(inputs, attribute).slice(0, limit);
    case "sessions":
      return sessions(inputs, durationMs(attribute.gap ?? "30m"));
    case "funnel":
      return funnel(inputs, attribute);
    default:
      throw new Error(`The reference has no aggregate ${attribute.aggregate}`);
  }
}

/** Keeps the first spelling of each value. */
function unique(values: Json[]): Json[] {
  const firsts = new Map<string, Json>();
  for (const value of values) if (!firsts.has(valueKey(value))) firsts.set(valueKey(value), value);
  return [...firsts.values()];
}

function mostFrequent(values: Json[]): Json[] {
  const counts = new Map<string, number>();
  const count = (value: Json) => counts.get(valueKey(value)) ?? 0;
  for (const value of values) counts.set(valueKey(value), count(value) + 1);
  // The sort is stable, so a tie stays newest first.
  return unique([...values].reverse()).sort((a, b) => count(b) - count(a));
}

function tally(inputs: Input[], { of = "", by = "" }: AttributeConfig) {
  const lines = inputs
    .map(({ scope }) => ({ key: evaluate(by, scope), amount: toBillionths(evaluateAsNumber(of, scope)) }))
    .filter(({ key, amount }) => key !== null && amount !== undefined);
  const totalOf = (key: Json) =>
    lines
      .filter((line) => valueKey(line.key) === valueKey(key))
      .reduce((sum, { amount }) => sum + amount, 0n);
  return unique(lines.map(({ key }) => key).reverse())
    .filter((key) => totalOf(key) > 0n)
    .sort((a, b) => Number(totalOf(b) - totalOf(a)))
    .map((key) => ({ key, total: fromBillionths(totalOf(key)) }));
}

function sessions(inputs: Input[], gapMs: number): number {
  let count = 0;
  let previous = Number.NEGATIVE_INFINITY;
  for (const { event } of inputs) {
    if (event.time - previous > gapMs) count++;
    previous = event.time;
  }
  return count;
}

function funnel(inputs: Input[], { steps = [], within }: AttributeConfig): number {
  const withinMs = within === undefined ? Number.POSITIVE_INFINITY : durationMs(within);
  let most = 0;
  for (const [index, start] of inputs.entries()) {
    const used: Event[] = [];
    for (const input of inputs.slice(index)) {
      const step = steps[used.length];
      if (!step || input.event.time - start.event.time > withinMs) break;
      if (!used.includes(input.event) && passes(input, step)) used.push(input.event);
      // The clock runs from the first step, so the start must be one.
      if (used.length === 0) break;
    }
    most = Math.max(most, used.length);
  }
  return most;
}
