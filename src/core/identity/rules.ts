import { BadEvent } from "../errors.ts";
import type { Event } from "../event.ts";
import { compareText, type Json, type JsonObject } from "../json.ts";
import { type Identifier, KINDS, type Kind, typeNameOf, valueOfIdentifier } from "./identifier.ts";
import { type Clean, junkFilter } from "./junk.ts";

const MAX_IDENTIFIERS = 20;
const LOWER_CASED = ["email", "advertising_id"];

export const DEFAULT_TYPES: { name: string; kind: Kind; limit: number }[] = [
  { name: "user_id", kind: "account", limit: 10 },
  { name: "email", kind: "contact", limit: 10 },
  { name: "anonymous_id", kind: "device", limit: 500 },
  { name: "device_id", kind: "device", limit: 50 },
  { name: "advertising_id", kind: "device", limit: 50 },
  { name: "network_id", kind: "device", limit: 50 },
];

type OnJunk = (type: string) => void;

export interface IdentifierType {
  name: string;
  kind: Kind;
  /** How many of the type one identifier may be linked to. */
  limit: number;
  /** The expression that `read` was compiled from. The store records it. */
  from: string;
  read(event: Event): Json;
}

/** The configured identifier types, strongest first, and what counts as a value of each. */
export class IdentityRules {
  readonly types: IdentifierType[];
  readonly ignored: string[];
  readonly clean: Clean;

  constructor(types: IdentifierType[], ignored: string[]) {
    this.types = types;
    this.ignored = ignored;
    this.clean = junkFilter(
      [...DEFAULT_TYPES, ...types].map(({ name }) => name),
      ignored,
    );
  }

  /** Reads `type:value` as a person would write it. Undefined for an unknown type, or junk. */
  parse(text: string): Identifier | undefined {
    const type = typeNameOf(text);
    const value = this.rankOf(text) >= 0 ? this.#normal(type, valueOfIdentifier(text)) : undefined;
    return value === undefined ? undefined : `${type}:${value}`;
  }

  /** A protocol's `ids` with each value in its normal form, and junk left out. */
  cleanIds(supplied: JsonObject, onJunk?: OnJunk): JsonObject {
    const ids: JsonObject = {};
    for (const type in supplied) {
      const values = this.#values(type, supplied[type] ?? null, onJunk);
      if (values.length > 0) ids[type] = values.length > 1 ? values : (values[0] as string);
    }
    return ids;
  }

  /** The event's identifiers, its anchor first. */
  identifiersOf(event: Event, onJunk?: OnJunk): Identifier[] {
    const found: Identifier[] = [];
    for (const { name, read } of this.types) {
      const supplied = read(event);
      if (supplied !== null)
        for (const value of this.#values(name, supplied, onJunk)) found.push(`${name}:${value}`);
    }
    if (found.length > MAX_IDENTIFIERS)
      throw new BadEvent(`The event carries more than ${MAX_IDENTIFIERS} identifiers.`);
    return found;
  }

  /** The place of the identifier's type in `types`, or -1 if it is of no known type. */
  rankOf(identifier: Identifier): number {
    const colon = identifier.indexOf(":");
    // Comparing the lengths first rules out most types at far less cost than comparing the text.
    return colon < 0
      ? -1
      : this.types.findIndex(({ name }) => name.length === colon && identifier.startsWith(name));
  }

  typeOf(identifier: Identifier): IdentifierType {
    const type = this.types[this.rankOf(identifier)];
    if (!type) throw new Error(`The store holds an identifier of the unknown type ${typeNameOf(identifier)}`);
    return type;
  }

  /** Positive if `identifier` is of a weaker kind than `other`, negative if of a stronger one, and 0 if of the same. */
  compareKinds(identifier: Identifier, other: Identifier): number {
    return KINDS.indexOf(this.typeOf(identifier).kind) - KINDS.indexOf(this.typeOf(other).kind);
  }

  /** False for a stored identifier that `identity.ignore` has since named. */
  counts(identifier: Identifier): boolean {
    return this.clean(valueOfIdentifier(identifier)) !== undefined;
  }

  /** Strongest first, then by value. */
  readonly compare = (a: Identifier, b: Identifier): number =>
    this.rankOf(a) - this.rankOf(b) || compareText(a, b);

  #values(type: string, supplied: Json, onJunk: OnJunk | undefined): string[] {
    const values: string[] = [];
    for (const value of Array.isArray(supplied) ? supplied : [supplied]) {
      const normal = this.#normal(type, value);
      if (normal !== undefined) values.push(normal);
      else if (value !== null && value !== "") onJunk?.(type);
    }
    return values.length > 1 ? [...new Set(values)].sort() : values;
  }

  #normal(type: string, value: Json): string | undefined {
    if (typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER) {
      throw new BadEvent(`The ${type} is a number too large to keep exactly. Send it as text.`);
    }
    const text = this.clean(value);
    return LOWER_CASED.includes(type) ? text?.toLowerCase() : text;
  }
}
