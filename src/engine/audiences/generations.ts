import { shortHash } from "../../core/measure.ts";
import { getOne, type RowKey, type Store } from "../../core/store.ts";
import { upgradedAt } from "../admin/upgrade/upgraded-at.ts";
import type { Context } from "../context.ts";

/** Raise it when a release gives unchanged definitions a new meaning. */
const RULES = "2";

type Meanings = Map<string, string>;

/** Each published profile names the definitions that it was judged by, so a change is known for what it is. */
export class Generations {
  readonly current: string;
  /** When today's rules came into force on this store. */
  readonly upgradedAt: number;
  readonly #store: Store;
  readonly #known = new Map<string, Meanings>();

  private constructor(store: Store, meanings: [string, string][], upgradedAt: number) {
    this.upgradedAt = upgradedAt;
    this.#store = store;
    this.current = shortHash(meanings);
    this.#known.set(this.current, new Map(meanings));
  }

  static async open({ store, config }: Context): Promise<Generations> {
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
    const generations = new Generations(store, meanings, await upgradedAt(store));
    const row = rowOf(generations.current);
    if ((await getOne(store, row)) === undefined)
      await store.write([{ ...row, value: JSON.stringify(meanings) }]);
    return generations;
  }

  /** Tells whether an audience, or with null the identity rules, meant something else in any of these. */
  async changesSince(generations: string[]): Promise<(audience: string | null) => boolean> {
    const current = this.#known.get(this.current);
    const earlier: Meanings[] = [];
    for (const name of generations) if (name !== this.current) earlier.push(await this.#meaningsOf(name));
    return (audience) => {
      const key = audience === null ? "identity" : `:${audience}`;
      return earlier.some((meanings) => meanings.get(key) !== current?.get(key));
    };
  }

  /** Whether an earlier release made it, under other rules. */
  async predatesUpgrade(generation: string): Promise<boolean> {
    return (await this.#meaningsOf(generation)).get("rules") !== RULES;
  }

  async #meaningsOf(generation: string): Promise<Meanings> {
    if (!this.#known.has(generation))
      this.#known.set(
        generation,
        new Map(JSON.parse((await getOne(this.#store, rowOf(generation))) ?? "[]")),
      );
    return this.#known.get(generation) as Meanings;
  }
}

function rowOf(generation: string): RowKey {
  return { table: "meta", partition: "generations", key: generation };
}
