import type { Config } from "../../core/config/config.ts";
import { type Identifier, type KeyOf, typeNameOf, UUID } from "../../core/identity/identifier.ts";
import type { LinkGraph } from "../../core/identity/link-graph.ts";
import type { Person } from "../../core/identity/stitcher.ts";
import { assert } from "../../util/assert.ts";
import type { LinkTable } from "../storage/link-table.ts";
import { LinkReader } from "./link-reader.ts";

export interface NamedPerson extends Person {
  /** The profile's id. */
  id: string;
  /** The keys of the identifiers in `own`, in the same order. */
  keys: string[];
  /** Those of `own` that are in a tangle. */
  tangled: Identifier[];
}

export interface IdentityParts {
  links: LinkTable;
  /** A reload replaces it, so it is read anew each time. */
  readonly config: Config;
  keyOf: KeyOf;
}

interface FindOptions {
  /** It is called with each key whose links are about to be read. */
  onVisit?: ((key: string) => void) | undefined;
  /** It changes the graph in memory, to show what a correction would do. */
  suppose?: (graph: LinkGraph) => void;
}

/** Finds the person whom an identifier belongs to. */
export class IdentityResolver {
  readonly #parts: IdentityParts;
  readonly links: LinkReader;
  readonly #byKey: Map<string, NamedPerson> | undefined;

  /** A resolver that `remembers` reads each link only once. It never sees later changes, so it must be short-lived. */
  constructor(parts: IdentityParts, { remembers = false } = {}) {
    this.#parts = parts;
    this.links = new LinkReader(parts.links, parts.config.identity, parts.keyOf, { remembers });
    this.#byKey = remembers ? new Map() : undefined;
  }

  /** `ref` is `type:value`, or an identifier's key. */
  async find(ref: string, { onVisit, suppose }: FindOptions = {}): Promise<NamedPerson | undefined> {
    const { config } = this.#parts;
    const known = this.#byKey?.get(ref);
    if (known) return known;
    const typed = UUID.test(ref) ? undefined : (config.identity.parse(ref) ?? null);
    if (typed === null) return undefined;
    const visited = new Map<Identifier, string>();
    const keyOf: KeyOf = (each) => {
      const found = visited.get(each) ?? this.#parts.keyOf(each);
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

    assert(own.length > 0, "a person owns at least one identifier");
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
    return [...linked, ...merged].map(this.#parts.keyOf);
  }

  /** Whether an event has carried the key's identifier, even if that is now ignored. */
  async isKnown(key: string): Promise<boolean> {
    return (await this.#parts.links.nameOf(key)) !== undefined;
  }
}
