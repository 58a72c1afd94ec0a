import type { Event } from "../../../core/event.ts";
import { type Identifier, valueOfIdentifier } from "../../../core/identity/identifier.ts";
import { field, isObject, type Json } from "../../../core/json.ts";
import { NEVER } from "../../../core/window.ts";
import { type IdentityParts, IdentityResolver, type NamedPerson } from "../../identity/identity-resolver.ts";
import type { EventTable } from "../../storage/event-table.ts";
import { Redactor } from "./redactor.ts";

/** An identifier's type, and one or several values as an event has them. */
type Written = [type: string, values: Json];

/** Finds what in one person's events is someone else's, and takes it out of whatever is exported. */
export class OtherPeople {
  /** From this time on, the profile may have held someone else's traits. */
  traitsSince = NEVER;
  readonly #parts: IdentityParts & { events: EventTable };
  readonly #resolver: IdentityResolver;
  /** The person's own and shared identifiers. */
  readonly #listed: Identifier[];
  readonly #isTheirs: Map<Identifier, boolean>;
  readonly #redactor: Redactor;

  constructor(parts: IdentityParts & { events: EventTable }, { own, shared }: NamedPerson) {
    this.#parts = parts;
    this.#resolver = new IdentityResolver(parts);
    this.#listed = [...own, ...shared];
    this.#isTheirs = new Map(this.#listed.map((identifier) => [identifier, false]));
    this.#redactor = new Redactor(this.#listed.map(valueOfIdentifier));
  }

  /** Only what has been noted is taken out. */
  async note(event: Event): Promise<void> {
    const beside = this.#namedByTraits(event);
    const carried = this.#parse([
      ...Object.entries(event.ids),
      ...this.#parts.config.identity.types.map(({ name, read }): Written => [name, read(event)]),
      // An alias's previous id is stored as an anonymous id, though it is often another account's.
      ["user_id", event.type === "alias" ? field(event.ids, "anonymous_id") : null],
    ]);
    for (const identifier of [...carried, ...beside.traits, ...beside.context]) {
      if (this.#isTheirs.has(identifier)) continue;
      const isTheirs = await this.#isSomeoneElses(identifier);
      this.#isTheirs.set(identifier, isTheirs);
      if (isTheirs) this.#redactor.withhold(valueOfIdentifier(identifier));
    }
    if (this.#anyIsTheirs([...beside.traits, ...beside.context]))
      this.traitsSince = Math.min(this.traitsSince, event.receivedAt);
  }

  cleanEvent(event: Event): Event {
    if (this.#redactor.isEmpty) return event;
    // SDKs keep the traits of whoever was logged in before, with their name and all else.
    const beside = this.#namedByTraits(event);
    const traits = this.#anyIsTheirs(beside.traits) ? {} : event.traits;
    const context =
      isObject(event.context) && this.#anyIsTheirs(beside.context)
        ? { ...event.context, traits: {} }
        : event.context;
    return this.clean({ ...event, traits, context }, ["time", "receivedAt"]);
  }

  /** The same, but with other people's identifiers replaced in all fields except those that are `kept`. */
  clean<Content extends object>(content: Content, kept: string[] = []): Content {
    if (this.#redactor.isEmpty) return content;
    const fields = Object.entries(content).map(([key, value]) => [
      key,
      kept.includes(key) ? value : this.#redactor.redact(value),
    ]);
    return Object.fromEntries(fields);
  }

  /** The accounts and contacts that say whose the event's `traits` are, and whose its `context.traits` are. */
  #namedByTraits(event: Event): Record<"traits" | "context", Identifier[]> {
    const types = this.#parts.config.identity.types.filter(({ kind }) => kind !== "device");
    const namedBy = (traits: Json, ids: Event["ids"]): Identifier[] => {
      if (!isObject(traits)) return [];
      // A type's own expression knows which trait holds it, such as `traits.mobile` for a phone number.
      const alone: Event = { ...event, type: "identify", ids, properties: {}, traits, context: { traits } };
      return this.#parse(types.map(({ name, read }) => [name, [field(traits, name), read(alone)].flat()]));
    };
    return {
      traits: namedBy(event.traits, event.type === "identify" ? event.ids : {}),
      context: namedBy(field(event.context, "traits"), {}),
    };
  }

  #parse(written: Written[]): Identifier[] {
    const { identity } = this.#parts.config;
    return written.flatMap(([type, values]) =>
      [values]
        .flat()
        .filter((value) => typeof value === "string" || typeof value === "number")
        .flatMap((value) => identity.parse(`${type}:${value}`) ?? []),
    );
  }

  #anyIsTheirs(identifiers: Identifier[]): boolean {
    return identifiers.some((identifier) => this.#isTheirs.get(identifier));
  }

  async #isSomeoneElses(identifier: Identifier): Promise<boolean> {
    const { config, events, keyOf } = this.#parts;
    const isDevice = (each: Identifier): boolean => config.identity.typeOf(each).kind === "device";
    const isKnown = (): Promise<boolean> => this.#resolver.isKnown(keyOf(identifier));
    const value = valueOfIdentifier(identifier).toLowerCase();
    // The person may have the same value under another type, such as an address for a user id. That makes it their
    // own, unless it is only a device's, and so may be what an alias made of another account.
    const twins = this.#listed.filter((each) => valueOfIdentifier(each).toLowerCase() === value);
    if (twins.length > 0) return !isDevice(identifier) && twins.every(isDevice) && isKnown();
    // An account or a contact names someone even if the store has never held it, or has erased it.
    if (!isDevice(identifier)) return true;
    // A device that is linked to nobody and has no events, such as one past a limit, names no one.
    if (!(await isKnown())) return false;
    const owner = await this.#resolver.find(identifier);
    return (owner?.own.length ?? 0) > 1 || events.hasAny(keyOf(identifier));
  }
}
