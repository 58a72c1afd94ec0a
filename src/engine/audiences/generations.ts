import type { Config } from "../../core/config/config.ts";
import { shortHash } from "../../core/measure.ts";
import type { Store } from "../../core/store.ts";
import type { Meanings } from "../storage/generations.ts";
import { readGeneration, recordGeneration } from "../storage/generations.ts";
import { readUpgradeTime } from "../storage/installation.ts";

/** Raise it when a release gives unchanged definitions a new meaning. */
const RULES = "2";

/**
 * A generation is a hash of the audience definitions and the identity rules. Each published profile names the
 * generation that it was computed under, which tells an edit of the definitions apart from a change in the person.
 */
export class Generations {
  readonly current: string;
  /** When this release's rules came into force on the store. */
  readonly upgradedAt: number;
  readonly #store: Store;
  readonly #known = new Map<string, Meanings>();

  private constructor(store: Store, meanings: [string, string][], upgradedAt: number) {
    this.upgradedAt = upgradedAt;
    this.#store = store;
    this.current = shortHash(meanings);
    this.#known.set(this.current, new Map(meanings));
  }

  static async open(store: Store, config: Config): Promise<Generations> {
    const { types, ignored } = config.identity;
    const identity = shortHash([
      types.map(({ name, kind, limit }) => [name, kind, limit]),
      ignored.toSorted(),
      config.retention.lengthMs,
      RULES,
    ]);
    const meanings = config.definitions.audiences.map(({ name, meaning }): [string, string] => [
      `:${name}`,
      meaning + identity,
    ]);
    meanings.sort().push(["identity", identity], ["rules", RULES]);
    const generations = new Generations(store, meanings, await readUpgradeTime(store));
    await recordGeneration(store, generations.current, new Map(meanings));
    return generations;
  }

  /** Resolves to a test of whether an audience (or, given null, the identity rules) differed in any of these generations. */
  async changesSince(generations: string[]): Promise<(audience: string | null) => boolean> {
    const current = this.#known.get(this.current);
    const earlier: Meanings[] = [];
    for (const name of generations) if (name !== this.current) earlier.push(await this.#meaningsOf(name));
    return (audience) => {
      const key = audience === null ? "identity" : `:${audience}`;
      return earlier.some((meanings) => meanings.get(key) !== current?.get(key));
    };
  }

  /** Whether an earlier release, with other rules, made the generation. */
  async predatesUpgrade(generation: string): Promise<boolean> {
    return (await this.#meaningsOf(generation)).get("rules") !== RULES;
  }

  async #meaningsOf(generation: string): Promise<Meanings> {
    if (!this.#known.has(generation))
      this.#known.set(generation, await readGeneration(this.#store, generation));
    return this.#known.get(generation) as Meanings;
  }
}
