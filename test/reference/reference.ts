import { figuresOf, traitsOf } from "./attributes.ts";
import { consentOf, type Statement, statementsIn } from "./consent.ts";
import {
  describeEntity,
  entitiesNamedBy,
  entityNames,
  keysOf,
  latestSettings,
  ownEntities,
  type Setting,
  settingsIn,
} from "./entities.ts";
import {
  type IdentifiedEvent,
  identify,
  type Received,
  readBatch,
  withAnyIds,
  withoutRepeats,
} from "./events.ts";
import { cleanId, cleanValues, identifierNamed, idOf, keyOf, nameOf, typesOf } from "./identifiers.ts";
import { type Corrections, ignoredByLimits, type Person, resolveIdentity } from "./identity.ts";
import type { Config, Entity, Event, Identifier, Profile } from "./types.ts";
import { compareText } from "./values.ts";
import { durationMs } from "./windows.ts";

export type { Config, Entity, Profile } from "./types.ts";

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

/** All that is stored at one moment. */
export interface Contents {
  config: Config;
  corrections: Corrections;
  /** Every copy of every event, in the order of arrival. */
  copies: IdentifiedEvent[];
  erasedAt: Map<string, number>;
}

interface History {
  person: Person;
  /** Oldest first, without repeats. */
  events: Event[];
}

/**
 * The plainest reading of the specification, as an oracle: it keeps every event and works everything out
 * again on each read. It shares no code with the engine, so that one bug cannot hide in both.
 * It takes only Segment batches. With `retention`, it never removes a profile.
 */
export class Reference {
  config: Config;
  corrections: Corrections = { merge: [], unlink: [] };
  private received: Received[] = [];
  /** Those sent to the API, and the refusals that have outlived an erasure. */
  private statements: Statement[] = [];
  /** Each is anchored on `@type:key`. */
  private unowned: IdentifiedEvent[] = [];
  /** The traits that have outlived their events. Only the latest value of each is kept. */
  private keptSettings: Setting[] = [];
  private lastAllEvents: { sources: unknown[]; events: IdentifiedEvent[] } | undefined;
  /** An entity's definitions see the `ids` that an event had when it came. */
  private readonly asReceived = new Map<Received, IdentifiedEvent>();
  private batches = 0;
  private readonly erasedAt = new Map<string, number>();
  /** For each event that was there at an erasure, the identifiers that it no longer links. */
  private readonly severed = new Map<Received, string[]>();

  constructor(config: Config) {
    this.config = config;
  }

  receive(body: BatchBody, receivedAt: number, source = "default", isFile = false): void {
    const batch = this.batches++;
    // Through JSON, to see what a server would and to keep a copy of our own.
    for (const each of readBatch(JSON.parse(JSON.stringify(body)), receivedAt, source, this.config)) {
      each.arrival = { batch, isHistory: isFile || receivedAt - each.time > durationMs("24h") };
      const copy = identify(each, this.config);
      this.asReceived.set(each, copy);
      if (!copy) this.receiveUnowned(each);
      else if (copy.time >= (this.erasedAt.get(copy.anchor) ?? 0)) this.received.push(each);
    }
  }

  private receiveUnowned(received: Received): void {
    const event = withAnyIds(received, this.config);
    const [first] = entitiesNamedBy(event, this.config);
    if (first && received.time >= (this.erasedAt.get(anchorOf(first)) ?? 0))
      this.unowned.push({ ...event, anchor: anchorOf(first) });
  }

  state(identifier: string, purpose: string, granted: boolean, time: number): void {
    this.statements.push({ identifier, purpose, granted, time, isFromSdk: false });
  }

  erase(ref: string, at: number): void {
    const person = this.find([ref])[0]?.person;
    if (!person) return;
    const { own, shared } = this.scopeOfErasure(person);
    const ofShared = withoutRepeats(this.copies()).filter(({ anchor }) => shared.includes(anchor));
    this.statements = [...this.statements, ...ofShared.flatMap(statementsIn)].filter(
      ({ identifier, granted }) => !own.includes(identifier) && !(granted && shared.includes(identifier)),
    );
    this.keepTraitsOf([...own, ...shared]);
    for (const name of [...own, ...shared]) this.erasedAt.set(name, at);
    this.received = this.received.filter(
      (each) => ![...own, ...shared].includes(identify(each, this.config)?.anchor),
    );
    for (const each of this.received) this.severed.set(each, [...(this.severed.get(each) ?? []), ...own]);
    for (const kind of ["merge", "unlink"])
      this.corrections[kind] = this.corrections[kind].filter(
        (pair) => !pair.some((name) => own.includes(name)),
      );
  }

  /** People's events stay, and so do the unowned ones that are anchored on another entity. */
  eraseEntity(type: string, key: string, at: number): void {
    const erased = anchorOf({ type, key });
    this.keepTraitsOf([erased]);
    this.unowned = this.unowned.filter(({ anchor }) => anchor !== erased);
    this.erasedAt.set(erased, at);
  }

  /** An entity's traits outlive the events of these anchors. */
  private keepTraitsOf(anchors: string[]): void {
    const ignoringNothing = { ...this.config, identity: { ...this.config.identity, ignore: [] } };
    const gone = this.allEvents().filter(({ anchor }) => anchors.includes(anchor));
    this.keptSettings = latestSettings([
      ...this.keptSettings,
      ...gone.flatMap((event) => settingsIn(event, ignoringNothing)),
    ]);
  }

  entity(type: string, key: string, now: number, at?: number): Entity | undefined {
    if (cleanId(key, this.config) === undefined) return undefined;
    const isKnown = ({ time }: Event) => at === undefined || time <= at;
    const known = this.eventsNaming(type, key).filter(isKnown);
    const settings = [...known.flatMap((event) => settingsIn(event, this.config)), ...this.keptSettings]
      .filter((each) => each.type === type && each.key === key)
      .filter(
        ({ event }) => isKnown(event) && event.time >= (this.erasedAt.get(anchorOf({ type, key })) ?? 0),
      );
    return describeEntity(
      { type, key },
      { events: this.retained(known, now), settings },
      at ?? now,
      this.config,
    );
  }

  /** Every entity of every type that exists now. */
  entities(now: number): Entity[] {
    const names = [
      ...this.allEvents().flatMap((event) => entitiesNamedBy(event, this.config)),
      ...this.keptSettings,
    ];
    return [...new Map(names.map((name) => [anchorOf(name), name])).values()]
      .filter(({ type }) => this.config.entities?.[type])
      .flatMap(({ type, key }) => this.entity(type, key, now) ?? []);
  }

  /** The newest comes first. */
  eventsOfEntity(type: string, key: string, now: number): EventSummary[] {
    return this.retained(this.eventsNaming(type, key), now).map(summaryOf).reverse();
  }

  /** The ids of the profiles whose entity it is. The one that named it last comes first. */
  peopleOf(type: string, key: string, now: number): string[] {
    const naming = this.retained(this.eventsNaming(type, key), now).reverse();
    if (naming.length === 0) return [];
    const people = this.histories().filter(
      ({ events }) => ownEntities(this.retained(events, now), this.config)[type] === key,
    );
    const senders = naming.flatMap(({ anchor }) =>
      people.filter(({ person }) => person.own.includes(anchor)),
    );
    return [...new Set(senders)].map(({ person }) => idOf(person.own, this.config));
  }

  /** Every read of an entity needs them, so they are kept until something that they depend on changes. */
  private allEvents(): IdentifiedEvent[] {
    const sources = [this.config, this.received, this.unowned, this.batches];
    if (sources.some((each, index) => each !== this.lastAllEvents?.sources[index]))
      this.lastAllEvents = { sources, events: this.workOutAllEvents() };
    return this.lastAllEvents.events;
  }

  private workOutAllEvents(): IdentifiedEvent[] {
    // An event whose identifiers are all ignored is in no profile, and still counts for its entities.
    const owned = this.received.map((received) => {
      const event = this.asReceived.get(received);
      return { ...event, anchor: identify(received, this.config)?.anchor ?? event.anchor };
    });
    const isKept = ({ anchor, time }: IdentifiedEvent) => time >= (this.erasedAt.get(anchor) ?? 0);
    return withoutRepeats([...owned.filter(isKept), ...this.unowned]);
  }

  private eventsNaming(type: string, key: string): IdentifiedEvent[] {
    return this.allEvents().filter((event) => keysOf(event, type, this.config).includes(key));
  }

  private retained<T extends Event>(events: T[], now: number): T[] {
    const { retention } = this.config;
    const dayOf = (time: number) => iso(time).slice(0, 10);
    return events.filter(({ time }) => !retention || dayOf(time) >= dayOf(now - durationMs(retention)));
  }

  /** `own` go with their links. `shared` lose only their events. */
  private scopeOfErasure(person: Person): Person {
    const copies = this.copies();
    const types = typesOf(this.config);
    const owners = resolveIdentity(copies, types, this.correctionsInForce());
    const kindOf = (name: string) => types.find((type) => type.name === identifierNamed(name).type).kind;
    const names = (anchor: string, other: string) =>
      copies.some((copy) => copy.anchor === anchor && copy.others.includes(other));
    const ignored = ignoredByLimits(copies, types, this.correctionsInForce());
    const crowds = ignored
      .filter(([hub, other]) => person.own.includes(hub) && names(other, hub))
      .map(([hub]) => hub);
    const pastLimits = [...ignored, ...ignored.map((pair) => pair.toReversed())]
      .filter(
        ([anchor, other]) =>
          person.own.includes(anchor) && !person.own.includes(other) && names(anchor, other),
      )
      .filter(([anchor, other]) => kindOf(other) === "device" || kindOf(other) !== kindOf(anchor))
      .map(([, other]) => other)
      .filter((name, _, all) =>
        owners.get(name).own.every((each) => all.includes(each) || kindOf(each) === "device"),
      );
    const shared = [...person.shared, ...crowds, ...pastLimits];
    return { own: person.own.filter((name) => !shared.includes(name)), shared };
  }

  /** Whether a merge would leave both in one profile. */
  wouldJoin(pair: string[]): boolean {
    const corrections = { ...this.corrections, merge: [...this.corrections.merge, pair] };
    const owners = resolveIdentity(this.copies(), typesOf(this.config), corrections);
    return owners.get(pair[0]) === owners.get(pair[1]);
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
    return history?.events.map(summaryOf).reverse();
  }

  contents(): Contents {
    const { config, erasedAt } = this;
    const corrections = this.correctionsInForce();
    return { ...structuredClone({ config, corrections, erasedAt }), copies: this.copies() };
  }

  /** A value that is ignored is no identifier, so it cannot be merged. */
  private correctionsInForce(): Corrections {
    const counts = (name: string) => cleanId(identifierNamed(name).value, this.config) !== undefined;
    return { ...this.corrections, merge: this.corrections.merge.filter((pair) => pair.every(counts)) };
  }

  private copies() {
    return this.received.flatMap((received) => {
      const copy = identify(received, this.config);
      // New identity rules can move an event to an anchor that has been erased since the event happened.
      return copy && copy.time >= (this.erasedAt.get(copy.anchor) ?? 0)
        ? [{ ...copy, others: copy.others.filter((name) => !this.severed.get(received)?.includes(name)) }]
        : [];
    });
  }

  private histories(): History[] {
    const copies = this.copies();
    const owners = resolveIdentity(copies, typesOf(this.config), this.correctionsInForce());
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
    const known = all.filter((event) => at === undefined || event.time <= at);
    const events = this.retained(known, now);
    const first = events.at(0);
    const last = events.at(-1);
    if (!first || !last) return undefined;
    const entities = ownEntities(events, this.config);
    const names = Object.keys(this.config.entities ?? {}).map((type) =>
      entityNames(
        type,
        entities[type],
        entities[type] && this.entity(type, entities[type], now, at),
        this.config,
      ),
    );
    return {
      id: idOf(person.own, this.config),
      identifiers: this.strongestFirst([...person.own, ...person.shared]).map((identifier) => ({
        ...identifier,
        shared: person.shared.includes(nameOf(identifier)),
      })),
      ...figuresOf(
        idOf(person.own, this.config),
        events,
        traitsOf(known),
        at ?? now,
        this.config,
        Object.assign({}, ...names),
      ),
      ...(names.length > 0 && { entities }),
      consent: this.consentOf(person, at),
      eventCount: events.length,
      firstSeen: iso(first.time),
      lastSeen: iso(last.time),
    };
  }

  private consentOf({ own }: Person, at = Number.POSITIVE_INFINITY) {
    if (this.statements.length === 0 && !this.received.some(({ context }) => context?.consent)) return {};
    const copies = this.copies();
    const { merge, unlink } = this.correctionsInForce();
    const isContact = (name: string) =>
      typesOf(this.config).some(
        (type) => type.name === identifierNamed(name).type && type.kind === "contact",
      );
    const contacts = [
      ...copies.flatMap(({ anchor, others }) => others.map((other) => [anchor, other])),
      ...merge,
    ]
      .filter((pair) => pair.some((name) => own.includes(name)))
      .filter((pair) => !unlink.some((cut) => cut.every((name) => pair.includes(name))))
      .flat()
      .filter(isContact);
    const statements = [...this.statements, ...withoutRepeats(copies).flatMap(statementsIn)];
    return consentOf(
      statements.filter(({ time }) => time <= at),
      own,
      contacts,
      this.config.consent?.from_sdks,
    );
  }

  private strongestFirst(names: string[]): Identifier[] {
    const ranking = typesOf(this.config).map((type) => type.name);
    return [...new Set(names)]
      .map(identifierNamed)
      .sort((a, b) => ranking.indexOf(a.type) - ranking.indexOf(b.type) || compareText(a.value, b.value));
  }
}

function anchorOf({ type, key }: { type: string; key: string }): string {
  return `@${type}:${key}`;
}

function summaryOf({ id, type, event, time }: Event): EventSummary {
  return { id, type, event, time: iso(time) };
}

function iso(time: number): string {
  return new Date(time).toISOString();
}
