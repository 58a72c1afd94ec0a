import type { Event } from "../../../core/event.ts";
import { type Identifier, valueOfIdentifier } from "../../../core/identity/identifier.ts";
import { field, isObject, type Json } from "../../../core/json.ts";
import { type IdentityParts, IdentityResolver, type NamedPerson } from "../../identity/identity-resolver.ts";
import type { EventTable } from "../../storage/event-table.ts";

const WITHHELD = "(withheld)";
/** A shorter identifier, such as 42, also turns up by chance: as a number, or inside other text. */
const DISTINCTIVE_CHARACTERS = 8;

/** Finds the identifiers in one person's events that are someone else's, and takes them out of whatever is exported. */
export class OtherPeople {
  readonly #parts: IdentityParts & { events: EventTable };
  readonly #resolver: IdentityResolver;
  readonly #judged: Set<Identifier>;
  /** In lower case. */
  readonly #values = new Set<string>();
  #pattern: RegExp | undefined;

  constructor(parts: IdentityParts & { events: EventTable }, { own, shared }: NamedPerson) {
    this.#parts = parts;
    this.#resolver = new IdentityResolver(parts);
    this.#judged = new Set([...own, ...shared]);
  }

  /** Only what has been noted is taken out. */
  async note(event: Event): Promise<void> {
    const { identity } = this.#parts.config;
    const written = [
      ...Object.entries(event.ids),
      ...identity.types.map(({ name, read }): [string, Json] => [name, read(event)]),
      ["email", field(field(event.context, "traits"), "email")],
      // An alias's previous id is stored as an anonymous id, though it is often another account's.
      ["user_id", event.type === "alias" ? field(event.ids, "anonymous_id") : null],
    ] satisfies [string, Json][];
    for (const [type, values] of written) {
      for (const value of Array.isArray(values) ? values : [values]) {
        const isText = typeof value === "string" || typeof value === "number";
        const identifier = isText ? identity.parse(`${type}:${value}`) : undefined;
        if (identifier === undefined || this.#judged.has(identifier)) continue;
        this.#judged.add(identifier);
        if (!(await this.#isSomeoneElses(identifier))) continue;
        this.#values.add(valueOfIdentifier(identifier).toLowerCase());
        this.#pattern = undefined;
      }
    }
  }

  cleanEvent(event: Event): Event {
    if (this.#values.size === 0) return event;
    // SDKs keep the traits of whoever was logged in before, with their name and all else.
    const withoutTheirs = (traits: Json): Json => (this.#isTheirs(field(traits, "email")) ? {} : traits);
    const context =
      isObject(event.context) && event.context.traits
        ? { ...event.context, traits: withoutTheirs(event.context.traits) }
        : event.context;
    return this.clean({ ...event, traits: withoutTheirs(event.traits), context }, ["time", "receivedAt"]);
  }

  /** The same, but with other people's identifiers replaced in all fields except those that are `kept`. */
  clean<Content extends object>(content: Content, kept: string[] = []): Content {
    if (this.#values.size === 0) return content;
    const fields = Object.entries(content).map(([key, value]) => [
      key,
      kept.includes(key) ? value : this.#cleanValue(value),
    ]);
    return Object.fromEntries(fields);
  }

  #cleanValue(value: Json): Json {
    if (this.#isTheirs(value)) return WITHHELD;
    if (typeof value === "string") return this.#cleanText(value);
    if (Array.isArray(value)) return value.map((item) => this.#cleanValue(item));
    if (!isObject(value)) return value;
    return Object.fromEntries(
      Object.entries(value).map(([key, own]) => [this.#cleanText(key), this.#cleanValue(own)]),
    );
  }

  #cleanText(text: string): string {
    this.#pattern ??= new RegExp(
      [...this.#values]
        .filter(({ length }) => length >= DISTINCTIVE_CHARACTERS)
        .flatMap((value) => [value, encodeURIComponent(value)])
        .map((value) => value.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"))
        .join("|") || "(?!)",
      "gi",
    );
    return text.replace(this.#pattern, WITHHELD);
  }

  #isTheirs(value: Json): boolean {
    if (typeof value === "string") return this.#values.has(value.trim().toLowerCase());
    return (
      typeof value === "number" && `${value}`.length >= DISTINCTIVE_CHARACTERS && this.#values.has(`${value}`)
    );
  }

  /** A device that is linked to nobody and has no events, such as one past a limit, names no one. */
  async #isSomeoneElses(identifier: Identifier): Promise<boolean> {
    const { config, events, keyOf } = this.#parts;
    if (!(await this.#resolver.isKnown(keyOf(identifier)))) return false;
    if (config.identity.typeOf(identifier).kind !== "device") return true;
    const owner = await this.#resolver.find(identifier);
    return (owner?.own.length ?? 0) > 1 || events.hasAny(keyOf(identifier));
  }
}
