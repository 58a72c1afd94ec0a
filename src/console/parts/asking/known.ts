// The server keeps no catalogue of events and traits, so menus are made from the definitions and from a sample.
import { useQuery } from "@tanstack/react-query";
import { useMemo } from "react";
import { call, hasStatus } from "../../api/http.ts";
import { useConfig } from "../../api/queries.ts";
import type { Answers, Config, Event, Json, Profile } from "../../api/types.ts";
import { definitionsIn } from "../definitions.ts";
import { useMissingRight } from "../rights.tsx";
import { isPlainName, pathOf } from "./expressions.ts";

const HISTORIES = 10;
const MAX_DEPTH = 3;
const MAX_VALUES = 50;
const KEPT_MS = 60_000;

/** Some values of each field, by its path. */
type Fields = Map<string, Set<string>>;

export interface Known {
  /** The properties of each event, by its name. */
  events: Map<string, Fields>;
  traits: Fields;
  purposes: string[];
  attributes: string[];
  audiences: Config["audiences"];
  /** Until it has been read, only what the definitions name is known. */
  sample: Sample | undefined;
  isLoading: boolean;
}

interface Sample {
  events: Event[];
  profiles: Profile[];
}

export function useKnown(): Known {
  const { definitions, audiences } = useConfig();
  const missingRight = useMissingRight("query");
  const { data, isLoading } = useQuery({
    queryKey: ["known"],
    queryFn: ({ signal }) => readSample(signal),
    enabled: !missingRight,
    staleTime: KEPT_MS,
    refetchOnWindowFocus: false,
  });
  const names = useMemo(() => namesIn(definitions, data), [definitions, data]);
  return { ...names, audiences, sample: data, isLoading };
}

async function readSample(signal: AbortSignal): Promise<Sample> {
  const body = { definitions: "audiences: {}" };
  const [latest, preview] = await Promise.all([
    call<Answers["LatestEvents"]>("/events?limit=300", { signal }),
    call<Answers["Preview"]>("/preview", { method: "POST", body, signal }),
  ]);
  const profiles = "sample" in preview ? preview.sample.profiles : [];
  // The latest events begin when the server started, so the longest histories add to them.
  const histories = await Promise.all(
    profiles
      .toSorted((a, b) => b.eventCount - a.eventCount)
      .slice(0, HISTORIES)
      .map(({ id }) =>
        call<Answers["EventPage"]>(`/profiles/${id}/events`, { signal }).catch((error) => {
          if (hasStatus(error, 404)) return { events: [] };
          throw error;
        }),
      ),
  );
  return { profiles, events: [latest, ...histories].flatMap(({ events }) => events) };
}

function namesIn(
  definitions: string,
  sample: Sample | undefined,
): Omit<Known, "audiences" | "sample" | "isLoading"> {
  const events = new Map<string, Fields>();
  const traits: Fields = new Map();
  const purposes: Fields = new Map();
  const propertiesOf = (event: string): Fields => {
    if (!events.has(event)) events.set(event, new Map());
    return events.get(event) as Fields;
  };

  const attributes = (definitionsIn(definitions) ?? []).filter(({ section }) => section === "attributes");
  addNamed(traits, "traits", definitions);
  addNamed(purposes, "consent", definitions);
  for (const { value } of attributes)
    for (const event of [(value as { event?: string | string[] }).event ?? []].flat())
      addNamed(propertiesOf(event), "properties", JSON.stringify(value));

  for (const event of sample?.events ?? []) {
    addSeen(propertiesOf(event.event), event.properties);
    if (event.type === "identify") addSeen(traits, event.traits);
  }
  for (const profile of sample?.profiles ?? []) {
    addSeen(traits, profile.traits);
    // A purpose has one spelling in a question, and that of the definitions comes first.
    for (const purpose of Object.keys(profile.consent).map((key) => pathOf([key])))
      if (![...purposes.keys()].some((other) => other.toLowerCase() === purpose.toLowerCase()))
        purposes.set(purpose, new Set());
  }
  return {
    events,
    traits,
    purposes: [...purposes.keys()],
    attributes: attributes.map(({ name }) => name).filter(isPlainName),
  };
}

function addNamed(fields: Fields, root: string, text: string): void {
  // A last part with a bracket after it is a function.
  for (const [, path = ""] of text.matchAll(new RegExp(`(?<![.\\w])${root}((?:\\.\\w+\\b(?!\\())+)`, "g")))
    fields.set(path.slice(1), new Set());
}

function addSeen(fields: Fields, value: Json | undefined, keys: string[] = []): void {
  const isMap = typeof value === "object" && value !== null && !Array.isArray(value);
  if (isMap && keys.length < MAX_DEPTH) {
    for (const [key, inner] of Object.entries(value)) if (key) addSeen(fields, inner, [...keys, key]);
  } else if (keys.length > 0) {
    const values = fields.get(pathOf(keys)) ?? new Set();
    if (typeof value !== "object" && values.size < MAX_VALUES) values.add(String(value));
    fields.set(pathOf(keys), values);
  }
}

export function sorted(names: Iterable<string> = []): string[] {
  return [...names].sort((a, b) => a.localeCompare(b));
}
