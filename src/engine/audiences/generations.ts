import type { Config } from "../../core/config/config.ts";
import { allAudiences } from "../../core/entities/entity.ts";
import { shortHash } from "../../core/measure.ts";
import type { Store } from "../../core/store.ts";
import type { Meanings } from "../storage/generations.ts";
import { putInForce, readGeneration, recordGeneration } from "../storage/generations.ts";

/** Raise it when a release gives unchanged definitions a new meaning. */
const RULES = "2";

/** How today's definitions differ from some earlier ones. */
export interface Edits {
  /** The identity rules, the retention or the release's own rules have changed. */
  hasNewRules: boolean;
  /** The release's own rules have changed. */
  isUpgrade: boolean;
  /** The audiences that are new, edited or removed. */
  audiences: string[];
}

/**
 * A generation is a hash of the audiences, the syncs and the identity rules. Each published profile names the
 * generation that it was computed under, which tells an edit of the definitions apart from a change in the person.
 */
export class Generations {
  readonly current: string;
  /** When the current generation came into force. */
  readonly since: number;
  readonly #store: Store;
  readonly #known = new Map<string, Meanings>();

  private constructor(store: Store, meanings: [string, string][], since: number) {
    this.since = since;
    this.#store = store;
    this.current = shortHash(meanings);
    this.#known.set(this.current, new Map(meanings));
  }

  static async open(store: Store, config: Config, now: number): Promise<Generations> {
    const meanings = meaningsOf(config);
    await recordGeneration(store, shortHash(meanings), new Map(meanings));
    return new Generations(store, meanings, await putInForce(store, shortHash(meanings), now));
  }

  async editsSince(generations: string[]): Promise<Edits> {
    const edits: Edits = { hasNewRules: false, isUpgrade: false, audiences: [] };
    for (const name of generations) {
      if (name === this.current) continue;
      const [earlier, current] = [await this.#meaningsOf(name), await this.#meaningsOf(this.current)];
      // An audience's entry ends with the hash of the identity rules, which is no part of the audience itself.
      const own = (meanings: Meanings, key: string): string | undefined =>
        meanings.get(key)?.replace(meanings.get("identity") ?? "", "");
      edits.hasNewRules ||= earlier.get("identity") !== current.get("identity");
      edits.isUpgrade ||= earlier.get("rules") !== RULES;
      for (const key of new Set([...earlier.keys(), ...current.keys()]))
        if (key.startsWith(":") && own(earlier, key) !== own(current, key))
          edits.audiences.push(key.slice(1));
    }
    return edits;
  }

  async #meaningsOf(generation: string): Promise<Meanings> {
    if (!this.#known.has(generation))
      this.#known.set(generation, await readGeneration(this.#store, generation));
    return this.#known.get(generation) as Meanings;
  }
}

export function generationOf(config: Config): string {
  return shortHash(meaningsOf(config));
}

function meaningsOf(config: Config): [string, string][] {
  const { types, ignored } = config.identity;
  const identity = shortHash([
    types.map(({ name, kind, limit }) => [name, kind, limit]),
    ignored.toSorted(),
    config.retention.lengthMs,
    RULES,
  ]);
  const meanings = allAudiences(config).map(({ name, meaning }): [string, string] => [
    `:${name}`,
    meaning + identity,
  ]);
  for (const { key, meaning } of config.syncs) meanings.push([`sync ${key}`, meaning]);
  for (const { name, edition } of config.definitions.entityTypes)
    meanings.push([`entity ${name}`, edition.id]);
  meanings.sort().push(["identity", identity], ["rules", RULES]);
  return meanings;
}
