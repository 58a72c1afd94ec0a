import { type Range, type Store, scanAll } from "../../core/store.ts";
import type { Clock } from "./sequence-ids.ts";

const SERVERS: Range = { table: "meta", partition: "servers" };

/** The store forgets a dead server's row after this many lease times. */
const ROW_LIFE_LEASES = 6;
/** The lease time of a server whose version does not write one in its row. */
const UNSTATED_LEASE_MS = 10_000;

/** The settings that all servers on a store must have in common. Each is named as an error message names it. */
export type Terms = Record<string, string>;

export interface Member {
  name: string;
  /** When it last wrote its heartbeat, by the store's clock. */
  heardAt: number;
  /** After it has been silent for this long, the others take it to be dead, and its leases are free. */
  leaseMs: number;
  /** When it last began to read the new erasures. */
  lookedAt: number;
  works: boolean;
  terms: Terms;
  measures: string[];
  actions: string[];
}

/** Each running server has a row in `meta`, which it writes again at every heartbeat. */
export class Heartbeats {
  readonly #store: Store;
  readonly #clock: Clock;
  readonly #name: string;

  /** `clock` gives the store's time. */
  constructor(store: Store, clock: Clock, name: string) {
    this.#store = store;
    this.#clock = clock;
    this.#name = name;
  }

  beat(entry: Omit<Member, "name" | "heardAt">): Promise<void> {
    const value = JSON.stringify({ ...entry, heardAt: this.#clock() });
    const ttlSeconds = Math.ceil((ROW_LIFE_LEASES * entry.leaseMs) / 1000);
    return this.#store.write([{ ...SERVERS, key: this.#name, value, ttlSeconds }]);
  }

  leave(): Promise<void> {
    return this.#store.write([{ ...SERVERS, key: this.#name, value: undefined }]);
  }

  /** The live servers. Each is judged by its own lease time, so a newcomer with a shorter one overlooks none. */
  async live(): Promise<Member[]> {
    const now = this.#clock();
    return (await scanAll(this.#store, SERVERS))
      .map(({ key, value }): Member => ({ name: key, leaseMs: UNSTATED_LEASE_MS, ...JSON.parse(value) }))
      .filter(({ heardAt, leaseMs }) => heardAt + leaseMs > now);
  }
}
