import { groupBy } from "../../util/groups.ts";
import type { Heartbeats, Member } from "../storage/heartbeats.ts";
import type { Assignment, Leader, RosterTable, Summary } from "../storage/roster-table.ts";
import type { Clock } from "../storage/sequence-ids.ts";
import type { Leases } from "./leases.ts";

const NO_SHARDS: Assignment = { due: [], misplaced: [] };

interface RosterParts {
  name: string;
  table: RosterTable;
  heartbeats: Heartbeats;
  leases: Leases;
  /** The store's time. */
  clock: Clock;
  /** Any server may replace a leader that has not renewed its row for this long. */
  termMs: number;
}

/**
 * What this server knows of the live servers, and of its share of the shards.
 *
 * If every server read every heartbeat, the rows read would grow with the square of the cluster's size. So only one
 * server, the leader, reads them all. It publishes a summary of them, and an assignment for each worker. The leader
 * keeps nothing in memory, and no result depends on there being exactly one. With none, the shards stay where they
 * are. With two, a shard may move needlessly.
 */
export class Roster {
  /** The latest that this server has read or made. */
  summary: Summary = { takenAt: Number.NEGATIVE_INFINITY, servers: 0, workers: 0, examples: [] };
  readonly #parts: RosterParts;

  constructor(parts: RosterParts) {
    this.#parts = parts;
  }

  /** The summary's examples, without this server. */
  get others(): Summary["examples"] {
    return this.summary.examples.filter(({ name }) => name !== this.#parts.name);
  }

  /** Reads every live server's heartbeat, and so brings the summary up to date. */
  async readAll(): Promise<Member[]> {
    const takenAt = this.#parts.clock();
    const members = await this.#parts.heartbeats.live();
    this.#adopt(summarize(members, takenAt));
    return members;
  }

  async readSummary(): Promise<void> {
    this.#adopt(await this.#parts.table.summary());
  }

  /** Does the leader's work if that falls to this server, and then follows this server's assignment. */
  async takeTurn(canWork: boolean): Promise<void> {
    const { name, table, leases } = this.#parts;
    let notices = await table.noticesFor(name);
    const leader = await this.#claimIfVacant(notices.leader);
    if (leader?.name === name) {
      await this.#lead(leader);
      notices = await table.noticesFor(name);
    }
    this.#adopt(notices.summary);
    await leases.follow((canWork && notices.assignment) || NO_SHARDS);
  }

  /** If this server is the leader, it lets another take over without waiting for its term to end. */
  async resign(): Promise<void> {
    const { name, table } = this.#parts;
    const { leader } = await table.noticesFor(name);
    if (leader?.name === name) await table.replaceLeader(leader, undefined);
  }

  /** Resolves to the leader, or to undefined if another server has just won the vacancy. */
  async #claimIfVacant(leader: Leader | undefined): Promise<Leader | undefined> {
    const { name, table, clock, termMs } = this.#parts;
    if (leader && this.#ageOf(leader.renewedAt) <= termMs) return leader;
    const claim = { name, renewedAt: clock() };
    return (await table.replaceLeader(leader, claim)) ? claim : undefined;
  }

  async #lead(leader: Leader): Promise<void> {
    const { name, table, leases, clock, termMs } = this.#parts;
    // The leases are read first. Otherwise a worker that had joined between the two reads would look like a dead holder.
    const holders = await leases.holders();
    const takenAt = clock();
    const members = await this.#parts.heartbeats.live();
    const workers = members.filter(({ works }) => works).map((member) => member.name);
    await leases.freeAbandoned(workers, holders);
    await table.publish(summarize(members, takenAt), leases.divide(workers, holders));
    // The renewal comes last, so a leader that cannot do its work is replaced.
    if (this.#ageOf(leader.renewedAt) > termMs / 3)
      await table.replaceLeader(leader, { name, renewedAt: clock() });
  }

  /** A write can land late, so the stored summary may be older than the one that this server has. */
  #adopt(summary: Summary | undefined): void {
    if (summary && this.#ageOf(summary.takenAt) <= this.#ageOf(this.summary.takenAt)) this.summary = summary;
  }

  /** If the store's clock has been set back, a time in the future is as out of date as one in the past. */
  #ageOf(time: number): number {
    return Math.abs(this.#parts.clock() - time);
  }
}

/**
 * Servers are grouped by their measures and by whether they work. The examples of a group are the two that read the
 * erasures longest ago. There are two so that a server which leaves itself out still finds one.
 */
function summarize(members: Member[], takenAt: number): Summary {
  const inOrder = members.toSorted((a, b) => a.lookedAt - b.lookedAt);
  const groups = groupBy(inOrder, ({ works, measures }) => `${works} ${measures}`);
  return {
    takenAt,
    servers: members.length,
    workers: members.filter(({ works }) => works).length,
    examples: [...groups.values()]
      .flatMap((group) => group.slice(0, 2))
      .map(({ name, lookedAt, works, measures }) => ({ name, lookedAt, works, measures })),
  };
}
