import { NONE } from "../../util/groups.ts";
import { Calendar } from "../calendar.ts";
import type { Event } from "../event.ts";
import { checkType } from "../expression/checks.ts";
import { compileExpression } from "../expression/compile.ts";
import { eventNames } from "../expression/event-names.ts";
import { junkFilter } from "../identity/junk.ts";
import { DEFAULT_TYPES } from "../identity/rules.ts";
import { shortHash } from "../measure.ts";

/** Each key of an event costs a row, and a read of the event. */
const MAX_KEYS_PER_EVENT = 1000;

/** All that decides which entities of a type an event names. The store records it, so that every server can follow it. */
export interface KeyRule {
  type: string;
  source: string;
  /** It is set only if the expression can depend on it. */
  timezone?: string | undefined;
}

/** An entity type under one rule for its keys. A changed rule is a new edition, which is built from history. */
export interface Edition {
  id: string;
  rule: KeyRule;
  /** It leaves out junk, but not `identity.ignore`. That applies on reading, so it can change without a new build. */
  keysOf(event: Event): string[];
}

export function keyRuleOf(type: string, source: string, timezone: string): KeyRule {
  return { type, source: source.trim(), timezone: /\bdate\b/.test(source) ? timezone : undefined };
}

/** Throws `UserError`. */
export function compileEdition(rule: KeyRule): Edition {
  const { type, source, timezone } = rule;
  const key = compileExpression(source, eventNames(new Calendar(timezone ?? "UTC", "monday")));
  checkType(key, ["text", "number", "list"], source);
  const clean = junkFilter(
    DEFAULT_TYPES.map(({ name }) => name),
    [],
  );
  return {
    id: shortHash([type, source, timezone]).slice(0, 8),
    rule,
    keysOf(event) {
      const value = key.run({ event });
      if (value === null) return NONE;
      const keys = new Set<string>();
      for (const each of Array.isArray(value) ? value : [value]) {
        // Such a number has lost digits, and could name another entity.
        const text =
          typeof each === "number" && Math.abs(each) > Number.MAX_SAFE_INTEGER ? undefined : clean(each);
        if (text !== undefined && keys.add(text).size === MAX_KEYS_PER_EVENT) break;
      }
      return [...keys];
    },
  };
}
