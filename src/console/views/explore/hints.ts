// A misspelt name or value is no mistake to the server. It only matches nobody, so the console points it out.
import type { Known } from "../../parts/asking/known.ts";
import { definitionsIn } from "../../parts/definitions.ts";
import { hintsFor } from "../playground/hints.ts";
import { type Rule, takesValue } from "./rules.ts";

export function ruleHints(rules: Rule[], known: Known): string[] {
  if (!known.sample) return [];
  return rules.flatMap((rule, place) => {
    if (isUnseen(rule, known))
      return `Rule ${place + 1} has a name that no recent event or sampled ${known.entity || "profile"} has. Check its spelling.`;
    const twin = valueInOtherCase(rule, known);
    return twin ? `Case matters in rule ${place + 1}. Did you mean “${twin}”?` : [];
  });
}

function isUnseen({ kind, name, aggregate, property }: Rule, { traits, events }: Known): boolean {
  if (!name) return false;
  if (kind === "trait") return !traits.has(name);
  if (kind !== "event") return false;
  const properties = events.get(name);
  return !properties || (aggregate !== "count" && property !== "" && !properties.has(property));
}

function valueInOtherCase(rule: Rule, { traits }: Known): string | undefined {
  const value = rule.value.trim();
  const seen = rule.kind === "trait" && takesValue(rule) ? [...(traits.get(rule.name) ?? [])] : [];
  return seen.includes(value) ? undefined : seen.find((each) => each.toLowerCase() === value.toLowerCase());
}

export function textHints(
  where: string,
  definitions: string,
  live: string,
  { sample, entity }: Known,
): string[] {
  if (!sample) return [];
  const condition = { section: "audiences", name: "", value: where } as const;
  const draft = [...(definitionsIn(definitions) ?? []), condition];
  if (!entity) return hintsFor(draft, definitionsIn(live) ?? [], sample);
  return hintsFor(
    draft,
    [],
    { ...sample, profiles: sample.entities.filter(({ type }) => type === entity) },
    entity,
  );
}
