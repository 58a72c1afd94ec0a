import { type Identifier, typeNameOf, UUID } from "../../core/identity/identifier.ts";
import type { Person } from "../../core/identity/stitcher.ts";
import type { Context } from "../context.ts";
import { Links } from "../links.ts";

export interface NamedPerson extends Person {
  /** The profile's id. */
  id: string;
}

/** Finds whose an identifier is. */
export class People {
  readonly #context: Context;
  readonly #links: Links;

  constructor(context: Context) {
    this.#context = context;
    this.#links = new Links(context.store, context.config.identity, context.keyOf);
  }

  /** `ref` is `type:value`, or an identifier's key. `onVisit` is told each key whose links are being read. */
  async find(ref: string, onVisit?: (key: string) => void): Promise<NamedPerson | undefined> {
    const identifier = UUID.test(ref)
      ? await this.#links.identifierWithKey(ref.toLowerCase())
      : this.#context.config.identity.parse(ref);
    if (identifier === undefined) return undefined;
    const person = await this.#links.ask((stitcher) => stitcher.personOf(identifier), onVisit);
    return { ...person, id: this.#idOf(person) };
  }

  #idOf({ own }: Person): string {
    const { config, keyOf } = this.#context;
    const strongest = typeNameOf(own.toSorted(config.identity.compare)[0] as Identifier);
    const keys = own.filter((identifier) => typeNameOf(identifier) === strongest).map(keyOf);
    return keys.sort()[0] as string;
  }
}
