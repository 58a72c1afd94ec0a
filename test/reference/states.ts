import { isMember } from "./attributes.ts";
import { type IdentifiedEvent, withoutRepeats } from "./events.ts";
import { byStrength, keyOf, typesOf } from "./identifiers.ts";
import { resolveIdentity } from "./identity.ts";
import type { Contents } from "./reference.ts";
import type { Config } from "./types.ts";

/** The identifiers that the links join. They are a profile only if they have events. */
export interface Subject {
  id: string;
  /** The strongest first. */
  own: string[];
  events: IdentifiedEvent[];
  audiences: string[];
}

/** What was stored at one instant, and what reads gave then. */
export interface State extends Contents {
  now: number;
  subjects: Subject[];
}

/** All that an update compares. */
export interface Update {
  before: State;
  after: State;
  /** When each audience that has been added or edited since `before` came into force. */
  editedAt: Map<string, number>;
  /** The identifiers whose events have been erased since `before`. */
  erased: string[];
  hasNewRules: boolean;
  /** Whether no earlier update has counted this copy. */
  isNew(copy: IdentifiedEvent): boolean;
}

export function stateOf(contents: Contents, now: number): State {
  const { config, copies, corrections } = contents;
  const allEvents = withoutRepeats(copies);
  const people = new Set(resolveIdentity(copies, typesOf(config), corrections).values());
  const subjects = [...people].map((person) => {
    const own = person.own.toSorted(byStrength(config));
    const id = keyOf(own[0], config);
    const events = allEvents.filter(({ anchor }) => own.includes(anchor));
    return { id, own, events, audiences: audiencesOf(id, events, now, config) };
  });
  return { ...contents, now, subjects };
}

export function audiencesOf(id: string, events: IdentifiedEvent[], now: number, config: Config): string[] {
  return Object.keys(config.audiences ?? {}).filter((name) => isMember(name, id, events, now, config));
}
