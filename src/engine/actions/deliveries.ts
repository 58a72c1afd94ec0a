import { getOne, type Range, type RowKey, scanOne } from "../../core/store.ts";
import { isoTime } from "../../core/timestamp.ts";
import { readShardStates } from "../audiences/journal.ts";
import type { Context } from "../context.ts";
import type { WorkLog } from "../jobs/work-log.ts";
import type { Erased } from "../storage/erasures.ts";
import { Mark } from "../storage/marks.ts";
import { type Page, type PageRequest, pageOf } from "../storage/page.ts";
import { sequenceIdAt } from "../storage/sequence-ids.ts";
import type { WorkItem } from "../storage/work-item.ts";
import { workRequest } from "../storage/work-item.ts";

export const DELIVERY_ID = /^msg_[\da-f]{32}$/;

/** Comes before the id in a request to retry, if the delivery has come with a backup. */
export const RESTORED_PREFIX = "restored ";

const FAILURES: Range = { table: "failures", partition: "all" };

/** One firing on its way to a webhook. Once delivered its row is empty, and only says that it was sent. */
export interface Delivery {
  action: string;
  profile: string;
  /** The key whose shard looks after it. */
  owner: string;
  /** The profile's other keys. Its body tells of them too, whatever becomes of their links. */
  others?: string[];
  createdAt: number;
  attempts: number;
  /** When it is next tried; or, once given up, forgotten. */
  due: number;
  isGivenUp?: boolean | undefined;
  error?: string | undefined;
}

/** `restored` holds the state that came with a backup, until the delivery's shard has adopted it. */
export function deliveryRow(id: string, key: "state" | "body" | "restored"): RowKey {
  return { table: "deliveries", partition: id, key };
}

/** Holds the id of each open delivery that tells of a key, so that an erasure finds them. */
export function openDeliveries(key: string): Range {
  return { table: "deliveries", partition: key };
}

/** Lists a delivery from its first failure until it succeeds. */
export function failureRow(id: string, { createdAt }: Delivery): RowKey {
  return { ...FAILURES, key: sequenceIdAt(createdAt) + id };
}

export function adoptionRequest(id: string, { owner }: Delivery): WorkItem {
  return workRequest(owner, Mark.RETRY, RESTORED_PREFIX + id);
}

/** Whether it tells of someone who has been erased since it was made. */
export function predatesErasure(erased: Erased, { owner, others = [], createdAt }: Delivery): boolean {
  const keys = [owner, ...others.filter((key) => !erased.wasShared(key))];
  return keys.some((key) => erased.drops(key, { datedAt: createdAt }));
}

export function describeFailure(id: string, delivery: Delivery): object {
  const { action, profile, createdAt, attempts, due, isGivenUp, error } = delivery;
  const [state, nextAttemptAt] = isGivenUp ? ["failed", null] : ["retrying", isoTime(due)];
  return { id, action, profile, state, attempts, error, createdAt: isoTime(createdAt), nextAttemptAt };
}

/** What an operator can see of deliveries, and do about them, from any server. */
export class Deliveries {
  readonly #context: Context;
  readonly #log: WorkLog;

  constructor(context: Context, log: WorkLog) {
    this.#context = context;
    this.#log = log;
  }

  async counts(): Promise<Record<"pending" | "failed", number>> {
    const ledgers = await readShardStates(this.#context);
    const total = (name: "pending" | "failed"): number =>
      ledgers.reduce((sum, { deliveries }) => sum + deliveries[name], 0);
    return { pending: total("pending"), failed: total("failed") };
  }

  /** Oldest first. */
  async failures({ limit, cursor }: PageRequest): Promise<Page<object>> {
    const { pending, failed } = await this.counts();
    // After an outage the list is empty, but a store would still step over every row that it has held.
    if (pending + failed === 0) return { items: [], next: undefined };
    const rows = await scanOne(this.#context.store, { ...FAILURES, after: cursor, limit: limit + 1 });
    return pageOf(rows, limit, ({ value }) => JSON.parse(value));
  }

  /** Resolves to false if there is no such delivery, or it has succeeded. */
  async retry(id: string): Promise<boolean> {
    const state = DELIVERY_ID.test(id) && (await getOne(this.#context.store, deliveryRow(id, "state")));
    if (state) await this.#log.post([workRequest((JSON.parse(state) as Delivery).owner, Mark.RETRY, id)]);
    return Boolean(state);
  }
}
