import type { Store } from "../../core/store.ts";
import type { Coordinator } from "../coordination/coordinator.ts";
import type { WorkLog } from "../jobs/work-log.ts";
import type { Delivery } from "../storage/deliveries.ts";
import { DELIVERY_ID, readDeliveries } from "../storage/deliveries.ts";
import type { Erased } from "../storage/erasures.ts";
import type { FailedDelivery } from "../storage/failures.ts";
import { listFailures } from "../storage/failures.ts";
import type { Page, PageRequest } from "../storage/page.ts";
import { readShardStates } from "../storage/shard-states.ts";
import type { RetryItem } from "../storage/work-item.ts";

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

  /** Oldest first. */
  async failures(page: PageRequest): Promise<Page<FailedDelivery>> {
    const { pending, failed } = await this.counts();
    // After an outage the list is empty, but a store would still step over every row that it has held.
    if (pending + failed === 0) return { items: [], next: undefined };
    return listFailures(this.#parts.store, page);
  }

  /** Resolves to false if there is no such delivery, or it has succeeded. */
  async retry(id: string): Promise<boolean> {
    const [delivery] = DELIVERY_ID.test(id) ? await readDeliveries(this.#parts.store, [id]) : [];
    if (delivery === undefined || delivery === "closed") return false;
    await this.#log.post([retryItem(id, delivery)]);
    return true;
  }
}
