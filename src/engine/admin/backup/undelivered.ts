import type { Action } from "../../../core/action.ts";
import type { Store } from "../../../core/store.ts";
import { mapAtMost } from "../../../util/groups.ts";
import { Caps } from "../../actions/caps.ts";
import { predatesErasure, retryItem } from "../../actions/deliveries.ts";
import type { WorkLog } from "../../jobs/work-log.ts";
import type { Erased } from "../../storage/erasures.ts";
import {
  deleteRestoredDeliveries,
  joinRestoredBody,
  walkRestoredDeliveries,
} from "../../storage/restored-deliveries.ts";

// What a restore does with the undelivered webhooks of a backup.

const PARALLEL_DELIVERIES = 16;

/** Deletes the restored deliveries of people who were erased while the backup was being taken. */
export async function dropErased(store: Store, erased: Erased): Promise<void> {
  for await (const page of walkRestoredDeliveries(store))
    await deleteRestoredDeliveries(
      store,
      page.filter(({ delivery }) => predatesErasure(erased, delivery)),
    );
}

/** Asks each restored delivery's shard to adopt it. A shard that is asked twice does so once. */
export async function handToShards(store: Store, actions: Action[], log: WorkLog): Promise<void> {
  const caps = new Caps(store);
  for await (const page of walkRestoredDeliveries(store)) {
    await mapAtMost(page, PARALLEL_DELIVERIES, async (restored) => {
      await joinRestoredBody(store, restored);
      // If the action fired after the backup had read the caps, the cap does not count this firing yet.
      const { profile, owner, others = [], createdAt } = restored.delivery;
      const action = actions.find(({ name }) => name === restored.delivery.action);
      const keys = [...new Set([profile, owner, ...others])];
      for (const capped of [action, action?.policy])
        if (capped) await caps.spend(capped, { id: profile, keys }, restored.id, createdAt);
    });
    await log.post(page.map(({ id, delivery }) => ({ ...retryItem(id, delivery), isRestored: true })));
  }
}
