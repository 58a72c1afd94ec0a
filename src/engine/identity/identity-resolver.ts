import { type Identifier, type KeyOf, typeNameOf, UUID } from "../../core/identity/identifier.ts";
import type { LinkGraph } from "../../core/identity/link-graph.ts";
import type { Person } from "../../core/identity/stitcher.ts";
import type { Context } from "../context.ts";
import { Links } from "./link-reader.ts";

export interface NamedPerson extends Person {
  /** The profile's id. */
  id: string;
  /** Of `own`. */
  keys: string[];
  /** Those of `own` that are in a tangle. */
  tangled: Identifier[];
}

interface Finding {
  /** Is told each key whose links are being read. */
  onVisit?: ((key: string) => void) | undefined;
  /** Changes the links as they are read, to see what would be. */
  suppose?: (graph: LinkGraph) => void;
}

/** Finds whose an identifier is. */
export class IdentityResolver {
  readonly #context: Context;
  readonly links: Links;
  readonly #byKey: Map<string, NamedPerson> | undefined;

  /** One that `remembers` reads each link once, and so must not outlive the questions that were asked before it. */
  constructor(context: Context, { remembers = false } = {}) {
    this.#context = context;
    this.links = new Links(context.store, context.config.identity, context.keyOf, { remembers });
    this.#byKey = remembers ? new Map() : undefined;
  }

  /** `ref` is `type:value`, or an identifier's key. */
  async find(ref: string, { onVisit, suppose }: Finding = {}): Promise<NamedPerson | undefined> {
    const { config } = this.#context;
    const known = this.#byKey?.get(ref);
    if (known) return known;
    const typed = UUID.test(ref) ? undefined : (config.identity.parse(ref) ?? null);
    if (typed === null) return undefined;
    const visited = new Map<Identifier, string>();
    const keyOf: KeyOf = (each) => {
      const found = visited.get(each) ?? this.#context.keyOf(each);
      if (!visited.has(each)) onVisit?.(found);
      visited.set(each, found);
      return found;
    };
    const key = typed ? keyOf(typed) : ref.toLowerCase();
    const around = await this.links.around(key);
    const identifier = typed ?? around.name;
    if (identifier === undefined || !config.identity.counts(identifier)) return undefined;
    visited.set(identifier, key);

    const { own, shared, tangled } = await this.links.ask(
      (stitcher, graph) => {
        suppose?.(graph);
        const { own, shared } = stitcher.personOf(identifier);
        return { own, shared, tangled: own.filter((each) => stitcher.isTangled(each)) };
      },
      { about: [identifier, around], keyOf },
    );

    const keys = own.map(keyOf);
    const strongest = typeNameOf(own.reduce((a, b) => (config.identity.compare(a, b) < 0 ? a : b)));
    const id = keys
      .filter((_, index) => typeNameOf(own[index] as Identifier) === strongest)
      .sort()[0] as string;
    const person = { id, keys, own, shared, tangled };
    for (const each of keys) this.#byKey?.set(each, person);
    return person;
  }

  /** The keys that this one is linked to, up to each type's limit and one more. */
  async neighboursOf(key: string): Promise<string[]> {
    const { linked, merged } = await this.links.around(key);
    return [...linked, ...merged].map(this.#context.keyOf);
  }

  /** Whether an event has carried the key's identifier, even if that is now ignored. */
  async isKnown(key: string): Promise<boolean> {
    return (await this.links.nameOf(key)) !== undefined;
  }
}
