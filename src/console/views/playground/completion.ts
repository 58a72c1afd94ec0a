import type { Completion, CompletionContext, CompletionResult } from "@codemirror/autocomplete";
import type { Config, Event } from "../../api/types.ts";
import type { EntityNames } from "../../parts/asking/entity-names.ts";

const LENGTHS = ["30m", "24h", "7d", "30d", "90d", "365d"];
const EVENT_EXPRESSIONS = ["where", "of", "by", "each", "once_per"];

export interface Knowledge {
  vocabulary: Config["vocabulary"];
  /** Recent ones, for their names and fields. */
  events: Event[];
  entityNames: EntityNames;
}

/** Goes by the text before the cursor, since a draft that is being typed is seldom valid YAML. */
export function complete(context: CompletionContext, knowledge: Knowledge): CompletionResult | null {
  const before = context.state.sliceDoc(0, context.pos);
  const line = before.slice(before.lastIndexOf("\n") + 1);
  const word = /[\w.]*$/.exec(line)?.[0] ?? "";
  const isLiteral = /^\d/.test(word) || line.split('"').length % 2 === 0;
  const offer = (options: Completion[], typed = word): CompletionResult | null =>
    context.explicit || (typed && !isLiteral) ? { from: context.pos - typed.length, options } : null;
  if (line === word) return offer(labelled(["attributes", "audiences"], "keyword", ":\n  "));

  const { keys, audiences, attributes, traits } = knowledge.entityNames;
  // A person's audience can read only an entity's key and audiences.
  const names = (more: string[] = []): Completion[] => [
    ...profileNames(context.state.doc.toString(), knowledge),
    ...labelled([...keys, ...audiences, ...more], "variable"),
  ];
  if ([...before.matchAll(/^(\w+):/gm)].at(-1)?.[1] === "audiences")
    return /^ {2}\w*$/.test(line) ? null : offer(names());

  // From the name of the attribute that the cursor is in.
  const entry = before.slice([...before.matchAll(/^ {2}\w+:/gm)].at(-1)?.index ?? before.length);
  const isFlow = entry.split("{").length > entry.split("}").length;
  const isKey =
    /^ {3,}(- )?\w*$/.test(line) || (isFlow && /[{,]\s*\w*$/.test(line) && !/\[[^\]]*$/.test(line));
  const { aggregates, periods } = knowledge.vocabulary;
  const listed = /(?:event|since):\n(?: +- .*\n)* +- (.*)$/.exec(entry)?.[1];
  if (listed !== undefined) return offer(eventLabels(knowledge), listed);
  const isInStep = /steps:(?: *\[(?:[^[\]]|\[[^\]]*\])*|(?:\n(?: {4}-| {5}).*)+)$/.test(entry);
  if (isKey && isInStep) return offer(labelled(["event", "where"], "property", ": "));
  if (isKey) {
    const options = aggregates[/aggregate: *(\w+)/.exec(entry)?.[1] ?? ""] ?? [
      "value",
      ...new Set(Object.values(aggregates).flat()),
    ];
    return offer(labelled(options, "property", ": "));
  }

  const [, key = "", typed = ""] = /(\w+): +\[?(?:[^:]*, )?([^:,]*)$/.exec(line) ?? [];
  if (key === "aggregate") return offer(labelled(Object.keys(aggregates), "enum"));
  if (key === "window") return offer(labelled([...LENGTHS, ...periods], "enum"), typed);
  if (key === "gap" || key === "within") return offer(labelled(LENGTHS, "enum"));
  if (key === "order") return offer(labelled(["newest", "oldest"], "enum"));
  if (key === "event" || key === "since") return offer(eventLabels(knowledge), typed);
  if (key === "value") return offer(names([...attributes, ...traits]));
  return EVENT_EXPRESSIONS.includes(key) ? offer(eventNames(knowledge)) : null;
}

function eventLabels({ events }: Knowledge): Completion[] {
  return [...new Set(events.map(({ event }) => event))].map((label) => ({
    label,
    apply: /^\w([\w .-]*\w)?$/.test(label) ? label : JSON.stringify(label),
  }));
}

function profileNames(draft: string, { vocabulary, events }: Knowledge): Completion[] {
  const section = /^attributes:\n((?:[ #].*\n|\n)*)/m.exec(`${draft}\n`)?.[1] ?? "";
  const attributes = [...section.matchAll(/^ {2}(\w+):/gm)].map(([, name]) => name as string);
  return [
    ...labelled(
      [
        ...attributes,
        "traits",
        ...fieldsOf(
          events.filter(({ type }) => type !== "group"),
          "traits",
        ),
      ],
      "variable",
    ),
    ...labelled(vocabulary.functions, "function", "("),
  ];
}

function eventNames({ vocabulary, events }: Knowledge): Completion[] {
  const fields = (["properties", "traits", "context"] as const).flatMap((part) => fieldsOf(events, part));
  return [
    ...labelled([...vocabulary.eventFields, ...fields], "variable"),
    ...labelled(vocabulary.functions, "function", "("),
  ];
}

export function fieldsOf(events: Event[], part: "properties" | "traits" | "context"): string[] {
  return events
    .flatMap((event) => Object.keys(event[part] ?? {}).filter((key) => /^[a-z_]\w*$/i.test(key)))
    .map((key) => `${part}.${key}`);
}

function labelled(labels: string[], type: string, suffix = ""): Completion[] {
  return [...new Set(labels)].map((label) => ({
    label,
    type,
    apply: label + suffix,
    boost: type === "function" ? -1 : 0,
  }));
}
