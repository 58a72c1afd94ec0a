import { type Mutation, noUsage, type RowKey, type Store, StoreUnavailable } from "../../src/core/store.ts";
import { pause } from "../../src/util/sleep.ts";
import type { MemoryStore } from "../support/memory-store.ts";

export const SETTLING_MS = 2000;

/** Seeded chance, and how rough the network is now. */
export class Weather {
  /** The share of operations that are slow, and as many again fail. */
  faultRate = 0;
  #state: number;

  constructor(seed: number) {
    this.#state = seed | 1;
  }

  random = () => {
    this.#state ^= this.#state << 13;
    this.#state ^= this.#state >>> 17;
    this.#state ^= this.#state << 5;
    return (this.#state >>> 0) / 2 ** 32;
  };

  below = (limit: number) => Math.floor(this.random() * limit);
  pick = <T>(items: T[]) => items[this.below(items.length)];
  strikes = () => this.random() < this.faultRate;
}

/**
 * One server's way to a shared store. Rows of one write land one by one. A write may be slower than the settling
 * time, or fail with some rows lost and some landing long after. After `cut`, no answer comes back.
 */
export class Connection implements Store {
  readonly sharing = { place: "", usage: noUsage(), now: () => this.#call(async () => Date.now()) };
  /** Called once a compare-and-set has succeeded, before its answer goes back. */
  onSet: (key: RowKey) => void = () => {};
  #isCut = false;

  constructor(
    private readonly rows: MemoryStore,
    private readonly weather: Weather,
  ) {}

  cut() {
    this.#isCut = true;
  }

  async write(mutations: Mutation[]) {
    if (this.weather.faultRate === 0) return this.#call(() => this.rows.write(mutations));
    await this.#unlessCut();
    const { strikes, below, random } = this.weather;
    const fails = strikes();
    const usualMs = strikes() || strikes() || strikes() ? SETTLING_MS / 2 : 20;
    const spanMs = fails || strikes() ? 3 * SETTLING_MS : usualMs;
    const landings = mutations.map(async (mutation) => {
      if (fails && random() < 0.3) return;
      await pause(below(random() < 0.5 ? 20 : spanMs));
      if (!this.#isCut || random() < 0.5) await this.rows.write([mutation]);
    });
    await (fails ? pause(below(100)) : Promise.all(landings));
    await this.#unlessCut();
    if (fails) throw new StoreUnavailable("The write failed");
  }

  get = (keys) => this.#call(() => this.rows.get(keys));
  scan = (scans) => this.#call(() => this.rows.scan(scans));
  deleteRange = (range) => this.#call(() => this.rows.deleteRange(range));
  compareAndSet = (key, expected, value) =>
    this.#call(async () => {
      const isSet = await this.rows.compareAndSet(key, expected, value);
      if (isSet) this.onSet(key);
      return isSet;
    });

  async *walk(table) {
    for await (const page of this.rows.walk(table)) yield await this.#call(async () => page);
  }

  async close() {}

  async #call<T>(work: () => Promise<T>) {
    await this.#travel();
    const result = await work();
    await this.#travel();
    return result;
  }

  async #travel() {
    const { random, below, faultRate } = this.weather;
    await pause(below(random() < faultRate / 8 ? 2 * SETTLING_MS : 5));
    await this.#unlessCut();
    if (random() < faultRate / 8) throw new StoreUnavailable("The request failed");
  }

  async #unlessCut() {
    if (this.#isCut) await new Promise(() => {});
  }
}
