import { type Range, type Store, scanAll } from "../../core/store.ts";
import type { StoreClock } from "./store-clock.ts";

const SERVERS: Range = { table: "meta", partition: "servers" };

/** The store forgets a dead server's row after this many lease times. */
const ROW_LIFE_LEASES = 6;
/** The lease time of a server whose version does not write one in its row. */
const UNSTATED_LEASE_MS = 10_000;

/** What all servers on a store must have in common, by its name in the message that says so. */
export type Terms = Record<string, string>;

export interface Member {
  name: string;
  /** By the store's clock. */
  heardAt: number;
  /** After this long a silence it is taken for dead, and its leases are free. */
  leaseMs: number;
  /** When it last began to look for erasures. */
  lookedAt: number;
  works: boolean;
  terms: Terms;
  measures: string[];
  actions: string[];
}

/** One row for each running server, which it keeps fresh. */
export class Heartbeats {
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
    const ttlSeconds = Math.ceil((ROW_LIFE_LEASES * entry.leaseMs) / 1000);
    return this.#store.write([{ ...SERVERS, key: this.#name, value, ttlSeconds }]);
  }

  leave(): Promise<void> {
    return this.#store.write([{ ...SERVERS, key: this.#name, value: undefined }]);
  }

  /** Each is judged by its own lease time, so a newcomer with a shorter one does not overlook it. */
  async others(): Promise<Member[]> {
    const now = this.#clock.now();
    return (await scanAll(this.#store, SERVERS))
      .map(({ key, value }): Member => ({ name: key, leaseMs: UNSTATED_LEASE_MS, ...JSON.parse(value) }))
      .filter(({ name, heardAt, leaseMs }) => name !== this.#name && heardAt + leaseMs > now);
  }
}
