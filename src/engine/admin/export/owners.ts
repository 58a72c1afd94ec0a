import type { IdentityParts } from "../../identity/identity-resolver.ts";
import { IdentityResolver, type NamedPerson } from "../../identity/identity-resolver.ts";

const MANY_KEYS = 8;
const MAX_REMEMBERED_KEYS = 100_000;

/** Finds the profile that each key belongs to, for a walk that meets every key once. */
export class Owners {
  readonly #resolver: IdentityResolver;
  /** Profile ids by key. Without it, a person with 500 devices would be worked out 500 times. */
  readonly #remembered = new Map<string, string>();

  constructor(parts: IdentityParts) {
    this.#resolver = new IdentityResolver(parts);
  }

  /** Undefined if the key's identifier is ignored. */
  async profileIdOf(key: string): Promise<string | undefined> {
    return this.#remembered.get(key) ?? (await this.#find(key))?.id;
  }

  /** Undefined unless the key is its profile's id. */
  async personWithId(key: string): Promise<NamedPerson | undefined> {
    if ((this.#remembered.get(key) ?? key) !== key) return undefined;
    const person = await this.#find(key);
    return person?.id === key ? person : undefined;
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
