// All that the Explore view asks. It is kept in the address as JSON.

import type { EntityType } from "../../api/types.ts";
import { type Column, EMAIL, firstColumns, selectOf } from "../../parts/asking/columns.tsx";
import { isPlainName } from "../../parts/asking/expressions.ts";
import type { Known } from "../../parts/asking/known.ts";
import { definitionsIn } from "../../parts/definitions.ts";
import { AGGREGATES, KINDS, lackOf, newRule, type Rule, TESTS, type Written, written } from "./rules.ts";

const SHOWN_ROWS = 100;

export interface Question {
  /** The type that it is about. Without one it is about people. */
  entity?: string | undefined;
  mode: "Menus" | "Text";
  match: "all" | "any";
  rules: Rule[];
  /** Null until it is edited. Until then the text follows the rules. */
  text: { where: string; definitions: string } | null;
  /** Columns that were chosen. They come before those that the condition brings. */
  columns: Column[];
  /** The expressions of columns that the condition brings, and that have been removed. */
  hidden: string[];
  /** A column's name, with `-` first for descending. */
  sort: string;
  /** Empty for now. */
  at: string;
}

export interface QueryBody {
  entity?: string;
  definitions?: string;
  where?: string;
  select: Record<string, string>;
  sort?: string;
  at?: string;
  limit: number;
}

export const EVERYONE: Question = {
  mode: "Menus",
  match: "all",
  rules: [],
  text: null,
  columns: [EMAIL],
  hidden: [],
  sort: "",
  at: "",
};

/** Rules and columns name what only people or only one type have, so a change of subject leaves none of them. */
export function about(type: EntityType | undefined, { mode, at }: Question): Question {
  return { ...EVERYONE, entity: type?.name, columns: firstColumns(type), mode, at };
}

/** Undefined if the address is damaged. Asking only the part that can be read would answer another question. */
export function questionIn(json: string): Question | undefined {
  try {
    const question: Question = JSON.parse(json);
    const { entity = "", mode, match, rules, text, columns, hidden, sort, at } = question;
    const texts = [
      ...[entity, sort, at, ...hidden],
      ...(text === null ? [] : [text.where, text.definitions]),
      ...columns.flatMap(({ name, expression }) => [name, expression]),
      ...rules.flatMap((rule) => Object.keys(newRule("event")).map((key) => rule[key as keyof Rule])),
    ];
    const isSound =
      texts.every((each) => typeof each === "string") &&
      ["Menus", "Text"].includes(mode) &&
      ["all", "any"].includes(match) &&
      Array.isArray(hidden) &&
      (at === "" || !Number.isNaN(Date.parse(at))) &&
      rules.every(
        ({ kind, test, aggregate }) =>
          KINDS.includes(kind) && TESTS[kind].includes(test) && aggregate in AGGREGATES,
      );
    return isSound ? question : undefined;
  } catch {
    return undefined;
  }
}

/** Why the question cannot be asked yet. */
export function gapIn({ mode, rules }: Question): string | undefined {
  const place = mode === "Menus" ? rules.findIndex(lackOf) : -1;
  return rules[place] && `Rule ${place + 1} needs ${lackOf(rules[place])}.`;
}

export function conditionOf({ mode, text, rules, match }: Question, known: Known): Written {
  if (mode === "Menus" || text === null) return written(rules, match, known);
  const drafts = (definitionsIn(text.definitions) ?? []).filter(
    ({ section, name }) => section === "attributes" && isPlainName(name),
  );
  return { ...text, columns: drafts.map(({ name }) => ({ name, expression: name })) };
}

export function columnsOf(question: Question, known: Known): Column[] {
  const brought = conditionOf(question, known).columns.filter(
    ({ expression }) => !question.hidden.includes(expression),
  );
  return [...question.columns, ...brought].filter(
    (column, place, all) => all.findIndex(({ expression }) => expression === column.expression) === place,
  );
}

/** Undefined while the question has a gap. */
export function bodyOf(question: Question, known: Known): QueryBody | undefined {
  if (gapIn(question)) return undefined;
  const { where, definitions } = conditionOf(question, known);
  const select = selectOf(columnsOf(question, known));
  return {
    entity: question.entity || undefined,
    definitions: definitions.trim() ? definitions : undefined,
    where: where.trim() || undefined,
    select,
    sort: Object.hasOwn(select, question.sort.replace(/^-/, "")) ? question.sort : undefined,
    at: question.at || undefined,
    limit: SHOWN_ROWS,
  };
}
