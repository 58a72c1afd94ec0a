import { type Identifier, typeNameOf } from "../../../core/identity/identifier.ts";
import type { IdentityParts } from "../../identity/identity-resolver.ts";
import { IdentityResolver, type NamedPerson } from "../../identity/identity-resolver.ts";
import { isLink, type LinkRow } from "../../storage/links.ts";

const MANY_KEYS = 8;
const MAX_REMEMBERED_KEYS = 100_000;
const FEW_ROWS = 64;

/** What a walk of the links has seen of one identifier. */
export interface WalkedIdentifier {
  key: string;
  identifier: Identifier;
  /** How many rows of links and corrections it has. */
  rows: number;
  lastRow: LinkRow | undefined;
}

/** Finds the profile that each key belongs to, for a walk that meets every key once. */
export class Owners {
  readonly #parts: IdentityParts;
  readonly #resolver: IdentityResolver;
  /** Profile ids by key. Without it, a person with 500 devices would be worked out 500 times. */
  readonly #remembered = new Map<string, string>();

  constructor(parts: IdentityParts) {
    this.#parts = parts;
    this.#resolver = new IdentityResolver(parts);
  }

  /** Undefined if the key's identifier is ignored. */
  async profileIdOf(key: string): Promise<string | undefined> {
    return this.#remembered.get(key) ?? (await this.#find(key))?.id;
  }

  /** Undefined unless the key is its profile's id. */
  async personWithId(walked: WalkedIdentifier, withConsent: boolean): Promise<NamedPerson | undefined> {
    const { key, identifier, rows, lastRow } = walked;
    if ((this.#remembered.get(key) ?? key) !== key || !this.#parts.config.identity.counts(identifier))
      return undefined;
    if (rows === 0 && !withConsent)
      return { id: key, keys: [key], own: [identifier], shared: [], tangled: [] };
    if (rows === 1 && lastRow && (await this.#joinsStronger(identifier, lastRow))) return undefined;
    const person = await this.#find(key);
    return person?.id === key ? person : undefined;
  }

  /**
   * True if an identifier's only link is to one of a stronger kind, and no limit or correction there can cancel it.
   * It is then no profile's id. That holds for most cookies and addresses, and takes one read and no graph to find out.
   */
  async #joinsStronger(identifier: Identifier, { kind, other }: LinkRow): Promise<boolean> {
    const { config, links, keyOf } = this.#parts;
    const { identity } = config;
    if (kind !== "incoming" || !identity.counts(other) || identity.compareKinds(identifier, other) <= 0)
      return false;
    const { name, limit } = identity.typeOf(identifier);
    const { rows } = await links.readSmall(keyOf(other), FEW_ROWS);
    if (!rows?.every(isLink)) return false;
    return (
      new Set(rows.map((row) => row.other).filter((each) => typeNameOf(each) === name)).add(identifier)
        .size <= limit
    );
  }

  async #find(key: string): Promise<NamedPerson | undefined> {
    const person = await this.#resolver.find(key);
    if (person && person.keys.length >= MANY_KEYS) {
      if (this.#remembered.size > MAX_REMEMBERED_KEYS) this.#remembered.clear();
      for (const each of person.keys) this.#remembered.set(each, person.id);
    }
    return person;
  }
}
