import { type Range, type Store, scanAll } from "../../core/store.ts";
import type { StoreClock } from "./store-clock.ts";

const SERVERS: Range = { table: "meta", partition: "servers" };

/** A server that has been silent for this long is taken for dead, and its leases are free. */
export const DEAD_AFTER_MS = 10_000;
const ROW_SECONDS = 60;

/** What all servers on a store must have in common, by its name in the message that says so. */
export type Terms = Record<string, string>;

export interface Member {
  name: string;
  /** By the store's clock. */
  heardAt: number;
  /** When it last began to look for erasures. */
  lookedAt: number;
  works: boolean;
  terms: Terms;
  measures: string[];
}

/** One row for each running server, which it keeps fresh. */
export class Roster {
  readonly #store: Store;
  readonly #clock: StoreClock;
  readonly #name: string;

  constructor(store: Store, clock: StoreClock, name: string) {
    this.#store = store;
    this.#clock = clock;
    this.#name = name;
  }

  sign(entry: Omit<Member, "name" | "heardAt">): Promise<void> {
    const value = JSON.stringify({ ...entry, heardAt: this.#clock.now() });
    return this.#store.write([{ ...SERVERS, key: this.#name, value, ttlSeconds: ROW_SECONDS }]);
  }

  leave(): Promise<void> {
    return this.#store.write([{ ...SERVERS, key: this.#name, value: undefined }]);
  }

  async others(): Promise<Member[]> {
    const heardSince = this.#clock.now() - DEAD_AFTER_MS;
    return (await scanAll(this.#store, SERVERS))
      .map(({ key, value }): Member => ({ name: key, ...JSON.parse(value) }))
      .filter(({ name, heardAt }) => name !== this.#name && heardAt > heardSince);
  }
}
