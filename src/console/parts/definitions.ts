// Compares a draft with the attributes and audiences that are live.
import { type Document, isMap, parseDocument } from "yaml";
import type { Action } from "../api/types.ts";

const SECTIONS = ["attributes", "audiences"] as const;

export interface Definition {
  section: (typeof SECTIONS)[number];
  name: string;
  value: unknown;
}

export interface Difference extends Omit<Definition, "value"> {
  change: "added" | "changed" | "removed";
}

/** Every scalar is read as text, as the server reads it. */
function parse(text: string): Document {
  return parseDocument(text, { schema: "failsafe" });
}

/** Undefined if the text is not YAML. */
export function definitionsIn(text: string): Definition[] | undefined {
  const document = parse(text);
  if (document.errors.length > 0) return undefined;
  try {
    const plain = document.toJS();
    return SECTIONS.flatMap((section) =>
      Object.entries(typeof plain?.[section] === "object" ? (plain[section] ?? {}) : {}).map(
        ([name, value]) => ({ section, name, value }),
      ),
    );
  } catch {
    // An alias names an anchor that is not there.
    return undefined;
  }
}

/** Removals come first, since they do the most harm. */
export function differences(live: Definition[], draft: Definition[]): Difference[] {
  const twinIn = (others: Definition[], { section, name }: Definition): Definition | undefined =>
    others.find((other) => other.section === section && other.name === name);
  const as = (change: Difference["change"], found: Definition[]): Difference[] =>
    found.map(({ section, name }) => ({ section, name, change }));
  const isChanged = (each: Definition): boolean => meaningOf(twinIn(live, each) ?? each) !== meaningOf(each);
  return [
    ...as(
      "removed",
      live.filter((each) => !twinIn(draft, each)),
    ),
    ...as("changed", draft.filter(isChanged)),
    ...as(
      "added",
      draft.filter((each) => !twinIn(live, each)),
    ),
  ];
}

/** The order of options and the space around a value make no difference. */
function meaningOf({ value }: Definition): string {
  return JSON.stringify(value, (_, part) => {
    if (typeof part === "string") return part.trim();
    return Array.isArray(part) || !part
      ? part
      : Object.fromEntries(Object.entries(part).sort(([a], [b]) => a.localeCompare(b)));
  });
}

/** Whether an action names the attribute or audience. Its payload may do so too, but the server does not show payloads. */
export function isUsedBy({ on, audience, when = "" }: Action, { section, name }: Difference): boolean {
  if (section === "audiences") return [audience, on.entered, on.exited].includes(name);
  const words: string[] = when.replace(/"[^"]*"|'[^']*'/g, "").match(/(?<![.\w])\w+/g) ?? [];
  return words.includes(name);
}

/** The draft, with one definition as it is in the live text. */
export function withLiveDefinition(draft: string, live: string, { section, name }: Difference): string {
  const document = parse(draft);
  if (!isMap(document.contents)) document.contents = document.createNode({});
  if (!isMap(document.get(section))) document.set(section, document.createNode({}));
  document.setIn([section, name], parse(live).getIn([section, name], true));
  return document.toString({ lineWidth: 0 });
}
