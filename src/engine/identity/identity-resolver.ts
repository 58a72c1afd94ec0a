import type { Config } from "../../core/config/config.ts";
import { isPersonKey } from "../../core/entities/ids.ts";
import { type Identifier, type KeyOf, UUID } from "../../core/identity/identifier.ts";
import type { LinkGraph } from "../../core/identity/link-graph.ts";
import type { IdentityRules } from "../../core/identity/rules.ts";
import type { Person } from "../../core/identity/stitcher.ts";
import { assert } from "../../util/assert.ts";
import type { LinkTable } from "../storage/link-table.ts";
import { type ConsentSource, consentSourcesOf } from "./consent-sources.ts";
import { LinkReader } from "./link-reader.ts";

export interface NamedPerson extends Person {
  /** The profile's id. */
  id: string;
  /** The keys of the identifiers in `own`, in the same order. */
  keys: string[];
  consentSources?: ConsentSource[];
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
    const key = typed ? this.#parts.keyOf(typed) : ref.toLowerCase();
    if (!isPersonKey(key)) return undefined;
    if (typed) onVisit?.(key);
    const around = await this.links.around(key);
    const identifier = typed ?? around.name;
    if (identifier === undefined || !config.identity.counts(identifier)) return undefined;
    // Most identifiers are new visitors' cookies, which have no links and so need no graph.
    if (!suppose && around.linked.length + around.merged.length + around.statements.length === 0)
      return this.#remember({ id: key, keys: [key], own: [identifier], shared: [], tangled: [] });

    const visited = new Map<Identifier, string>().set(identifier, key);
    const keyOf: KeyOf = (each) => {
      let found = visited.get(each);
      if (found === undefined) {
        found = this.#parts.keyOf(each);
        visited.set(each, found);
        onVisit?.(found);
      }
      return found;
    };
    const read = new Map([[identifier, around]]);
    const { own, shared, tangled } = await this.links.ask(
      (stitcher, graph) => {
        suppose?.(graph);
        return stitcher.personOf(identifier);
      },
      { about: [identifier, around], keyOf, onRead: (each, found) => read.set(each, found) },
    );
    const keys = own.map(keyOf);
    const rules = config.identity;
    const consentSources = await consentSourcesOf(
      { links: this.#parts.links, reader: this.links, rules, keyOf },
      own,
      read,
    );
    return this.#remember({ id: profileId(rules, own, keys), keys, own, shared, tangled, consentSources });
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

  #remember(person: NamedPerson): NamedPerson {
    if (this.#byKey) for (const key of person.keys) this.#byKey.set(key, person);
    return person;
  }
}

/** The lowest key among the person's identifiers of the strongest type. */
function profileId(rules: IdentityRules, own: Identifier[], keys: string[]): string {
  let id: string | undefined;
  let strongest = Number.POSITIVE_INFINITY;
  for (const [index, key] of keys.entries()) {
    const rank = rules.rankOf(own[index] as Identifier);
    if (id !== undefined && (rank > strongest || (rank === strongest && key > id))) continue;
    id = key;
    strongest = rank;
  }
  assert(id !== undefined, "a person owns at least one identifier");
  return id;
}
