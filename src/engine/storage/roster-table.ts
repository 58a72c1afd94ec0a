import { getOne, type Range, type RowKey, type Store, scanAll } from "../../core/store.ts";
import type { Member } from "./heartbeats.ts";

// The `meta` rows through which the leader tells the other servers what it has found in the heartbeats.

const LEADER: RowKey = { table: "meta", partition: "roster", key: "leader" };
const SUMMARY: RowKey = { table: "meta", partition: "roster", key: "summary" };
const ASSIGNMENTS: Range = { table: "meta", partition: "assignments" };

export interface Leader {
  name: string;
  /** By the store's clock. */
  renewedAt: number;
}

/** What every server needs to know about the live servers. Its size does not depend on how many there are. */
export interface Summary {
  /** When the read of the heartbeats began, by the store's clock. */
  takenAt: number;
  servers: number;
  workers: number;
  /** A few servers that stand for all of them. `summarize` says how they are chosen. */
  examples: Pick<Member, "name" | "lookedAt" | "works" | "measures">[];
}

/** The leader's instructions to one worker. */
export interface Assignment {
  /** The shards that the worker should hold. */
  due: number[];
  /** The shards whose leases have to change: those due to it that it does not hold, and those it holds that are not due. */
  misplaced: number[];
}

export interface Notices {
  leader: Leader | undefined;
  summary: Summary | undefined;
  assignment: Assignment | undefined;
}

export class RosterTable {
  readonly #store: Store;

  constructor(store: Store) {
    this.#store = store;
  }

  /** The three rows that concern one server. */
  async noticesFor(name: string): Promise<Notices> {
    const values = await this.#store.get([LEADER, SUMMARY, { ...ASSIGNMENTS, key: name }]);
    const [leader, summary, assignment] = values.map((value) => value && JSON.parse(value));
    return { leader, summary, assignment };
  }

  async summary(): Promise<Summary | undefined> {
    const value = await getOne(this.#store, SUMMARY);
    return value === undefined ? undefined : JSON.parse(value);
  }

  /** Resolves to false, and changes nothing, if the leader's row is no longer `from`. */
  replaceLeader(from: Leader | undefined, to: Leader | undefined): Promise<boolean> {
    return this.#store.compareAndSet(LEADER, from && JSON.stringify(from), to && JSON.stringify(to));
  }

  /**
   * Stores the summary, and makes these the only assignments. They are compared with the stored ones each time, so a
   * former leader's write that lands late is put right by the next call.
   */
  async publish(summary: Summary, assignments: Map<string, Assignment>): Promise<void> {
    const stored = new Map((await scanAll(this.#store, ASSIGNMENTS)).map(({ key, value }) => [key, value]));
    const changes = [...new Set([...stored.keys(), ...assignments.keys()])]
      .map((key) => {
        const assignment = assignments.get(key);
        return { ...ASSIGNMENTS, key, value: assignment && JSON.stringify(assignment) };
      })
      .filter(({ key, value }) => value !== stored.get(key));
    await this.#store.write([{ ...SUMMARY, value: JSON.stringify(summary) }, ...changes]);
  }
}
