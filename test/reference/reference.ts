import { figuresOf } from "./attributes.ts";
import { identify, type Received, readBatch, withoutRepeats } from "./events.ts";
import { cleanValues, identifierNamed, keyOf, nameOf, typesOf } from "./identifiers.ts";
import { type Person, resolveIdentity } from "./identity.ts";
import type { Config, Event, Identifier, Profile } from "./types.ts";
import { compareText } from "./values.ts";

export type { Config, Profile } from "./types.ts";

export interface BatchBody {
  batch: unknown[];
  sentAt?: unknown;
  context?: unknown;
}

export interface EventSummary {
  id: string;
  type: string;
  event: string;
  time: string;
}

interface History {
  person: Person;
  /** Oldest first, without repeats. */
  events: Event[];
}

/**
 * The plainest reading of the specification, as an oracle: it keeps every event and works everything out
 * again on each read. It shares no code with the engine, so that one bug cannot hide in both.
 * It takes only Segment batches, and has no `retention`.
 */
export class Reference {
  config: Config;
  private readonly received: Received[] = [];

  constructor(config: Config) {
    this.config = config;
  }

  receive(body: BatchBody, receivedAt: number, source = "default"): void {
    // Through JSON, to see what a server would and to keep a copy of our own.
    this.received.push(...readBatch(JSON.parse(JSON.stringify(body)), receivedAt, source, this.config));
  }

  profiles(now: number, at?: number): Profile[] {
    return this.histories()
      .flatMap((history) => this.describe(history, now, at) ?? [])
      .sort((a, b) => compareText(a.id, b.id));
  }

  profile(ref: string, now: number, at?: number): Profile | undefined {
    return this.lookUpAll([ref], now, at)[0];
  }

  lookUpAll(refs: string[], now: number, at?: number): (Profile | undefined)[] {
    return this.find(refs).map((history) => history && this.describe(history, now, at));
  }

  events(ref: string): EventSummary[] | undefined {
    const [history] = this.find([ref]);
    return history?.events
      .map(({ id, type, event, time }) => ({ id, type, event, time: iso(time) }))
      .reverse();
  }

  private histories(): History[] {
    const copies = this.received.flatMap((received) => identify(received, this.config) ?? []);
    const owners = resolveIdentity(copies, typesOf(this.config));
    const histories = new Map<Person, History>();
    for (const event of withoutRepeats(copies)) {
      const person = owners.get(event.anchor);
      if (!person) throw new Error(`The anchor ${event.anchor} was given no profile`);
      const history = histories.get(person) ?? { person, events: [] };
      history.events.push(event);
      histories.set(person, history);
    }
    return [...histories.values()];
  }

  private find(refs: string[]): (History | undefined)[] {
    const byKey = new Map<string, History>();
    for (const history of this.histories()) {
      for (const name of history.person.own) byKey.set(keyOf(name, this.config), history);
    }
    return refs.map((ref) => {
      if (!ref.includes(":")) return byKey.get(ref.toLowerCase());
      const { type, value: sent } = identifierNamed(ref);
      const [value] = cleanValues(type, [sent], this.config);
      return value === undefined ? undefined : byKey.get(keyOf(nameOf({ type, value }), this.config));
    });
  }

  private describe({ person, events: all }: History, now: number, at?: number): Profile | undefined {
    const events = all.filter((event) => at === undefined || event.time <= at);
    const first = events.at(0);
    const last = events.at(-1);
    if (!first || !last) return undefined;
    return {
      id: this.idOf(person),
      identifiers: this.strongestFirst([...person.own, ...person.shared]).map((identifier) => ({
        ...identifier,
        shared: person.shared.includes(nameOf(identifier)),
      })),
      ...figuresOf(this.idOf(person), events, at ?? now, this.config),
      eventCount: events.length,
      firstSeen: iso(first.time),
      lastSeen: iso(last.time),
    };
  }

  private idOf(person: Person): string {
    const own = this.strongestFirst(person.own);
    return own
      .filter(({ type }) => type === own[0]?.type)
      .map((identifier) => keyOf(nameOf(identifier), this.config))
      .reduce((a, b) => (compareText(a, b) < 0 ? a : b));
  }

  private strongestFirst(names: string[]): Identifier[] {
    const ranking = typesOf(this.config).map((type) => type.name);
    return [...new Set(names)]
      .map(identifierNamed)
      .sort((a, b) => ranking.indexOf(a.type) - ranking.indexOf(b.type) || compareText(a.value, b.value));
  }
}

function iso(time: number): string {
  return new Date(time).toISOString();
}
