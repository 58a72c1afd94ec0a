import type { Store } from "../../core/store.ts";
import type { Coordinator } from "../coordination/coordinator.ts";
import type { WorkLog } from "../jobs/work-log.ts";
import type { Delivery } from "../storage/deliveries.ts";
import { DELIVERY_ID, readDeliveries } from "../storage/deliveries.ts";
import type { Erased } from "../storage/erasures.ts";
import type { FailedDelivery } from "../storage/failures.ts";
import { failurePages } from "../storage/failures.ts";
import type { Page, PageRequest } from "../storage/page.ts";
import { readShardStates } from "../storage/shard-states.ts";
import type { RetryItem } from "../storage/work-item.ts";

const COUNTED_FAILURES = 20_000;

export interface FailureFilter {
  action?: string | undefined;
  state?: FailedDelivery["state"] | undefined;
}

export interface FailurePage extends Page<FailedDelivery> {
  total: number;
  isTotalExact: boolean;
}

export function retryItem(id: string, { owner }: Delivery): RetryItem {
  return { type: "retry", key: owner, delivery: id };
}

/** Whether the delivery holds data of someone who has been erased since it was made. */
export function predatesErasure(erased: Erased, { owner, others = [], createdAt }: Delivery): boolean {
  const keys = [owner, ...others.filter((key) => !erased.wasShared(key))];
  return keys.some((key) => erased.drops(key, { datedAt: createdAt }));
}

interface DeliveriesParts {
  store: Store;
  coordinator: Coordinator;
}

/** What an operator can see of deliveries, and do about them, from any server. */
export class Deliveries {
  readonly #parts: DeliveriesParts;
  readonly #log: WorkLog;

  constructor(parts: DeliveriesParts, log: WorkLog) {
    this.#parts = parts;
    this.#log = log;
  }

  async counts(): Promise<Record<"pending" | "failed", number>> {
    const { store, coordinator } = this.#parts;
    const states = await readShardStates(store, coordinator.shardCount);
    const total = (name: "pending" | "failed"): number =>
      states.reduce((sum, { deliveries }) => sum + deliveries[name], 0);
    return { pending: total("pending"), failed: total("failed") };
  }

  /** Oldest first. The total covers every page, and stops a little past `COUNTED_FAILURES`. */
  async failures({ limit, cursor, ...filter }: PageRequest & FailureFilter): Promise<FailurePage> {
    let total = 0;
    for await (const rows of this.#matching(filter, undefined)) {
      total += rows.length;
      if (total > COUNTED_FAILURES) break;
    }
    const found: { cursor: string; failure: FailedDelivery }[] = [];
    for await (const rows of total > 0 ? this.#matching(filter, cursor) : [])
      if (found.push(...rows) > limit) break;
    return {
      items: found.slice(0, limit).map(({ failure }) => failure),
      next: found.length > limit ? found[limit - 1]?.cursor : undefined,
      total,
      isTotalExact: total <= COUNTED_FAILURES,
    };
  }

  /** Resolves to false if there is no such delivery, or it has succeeded. */
  async retry(id: string): Promise<boolean> {
    return DELIVERY_ID.test(id) && (await this.#retry([id])) > 0;
  }

  /** Resolves to how many there were. */
  async retryAll(filter: FailureFilter): Promise<number> {
    let count = 0;
    for await (const rows of this.#matching(filter, undefined))
      count += await this.#retry(rows.map(({ failure }) => failure.id));
    return count;
  }

  async #retry(ids: string[]): Promise<number> {
    const items = (await readDeliveries(this.#parts.store, ids)).flatMap((delivery, index) =>
      delivery === undefined || delivery === "closed" ? [] : [retryItem(ids[index] as string, delivery)],
    );
    await this.#log.post(items);
    return items.length;
  }

  async *#matching(
    { action, state }: FailureFilter,
    after: string | undefined,
  ): ReturnType<typeof failurePages> {
    const { pending, failed } = await this.counts();
    // After an outage the list is empty, but a store would still step over every row that it has held.
    if (pending + failed === 0) return;
    for await (const rows of failurePages(this.#parts.store, after))
      yield rows.filter(
        ({ failure }) =>
          (action ?? failure.action) === failure.action && (state ?? failure.state) === failure.state,
      );
  }
}
