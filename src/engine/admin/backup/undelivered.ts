import type { Mutation, Store } from "../../../core/store.ts";
import { mapAtMost } from "../../../util/groups.ts";
import { Caps } from "../../actions/caps.ts";
import {
  adoptionRequest,
  DELIVERY_ID,
  type Delivery,
  deliveryRow,
  predatesErasure,
} from "../../actions/deliveries.ts";
import type { Context } from "../../context.ts";
import type { WorkLog } from "../../jobs/work-log.ts";
import type { BackedUpRow } from "./format.ts";

// A backup holds each undelivered webhook as a `restored` row, which is its state, and as numbered parts of its body.
// A restore stores those rows as they are. No shard acts on them until the restore has finished.

const PART_KEY = "part ";
/** A whole body, once it is escaped, could be too large for one request of a restore. */
const PART = /.{1,65536}/gsu;
const PARALLEL_DELIVERIES = 16;

/** One delivery's rows, by key. */
interface Stored {
  id: string;
  values: Map<string, string>;
}

interface Restored extends Stored {
  delivery: Delivery;
}

/** The backup's rows for the deliveries that are waiting or have been given up, some at a time. */
export async function* undeliveredRows({ store, erased }: Context): AsyncGenerator<BackedUpRow[]> {
  for await (const page of storedDeliveries(store)) {
    yield page.flatMap(({ id, values }): BackedUpRow[] => {
      const state = values.get("state") ?? values.get("restored");
      if (!state) return [];
      const delivery: Delivery = JSON.parse(state);
      const body = values.get("body");
      // With no body it has just been delivered, or it is too large and is about to be given up.
      if ((body === undefined && !delivery.isGivenUp) || predatesErasure(erased, delivery)) return [];
      const parts = (body?.match(PART) ?? []).map(
        (part, index): BackedUpRow => ["deliveries", id, PART_KEY + String(index).padStart(3, "0"), part],
      );
      return [...parts, ["deliveries", id, "restored", state]];
    });
  }
}

/** Deletes the restored deliveries of people who were erased while the backup was being taken. */
export async function dropErased({ store, erased }: Context): Promise<void> {
  for await (const page of restoredDeliveries(store)) {
    const doomed = page.filter(({ delivery }) => predatesErasure(erased, delivery));
    // Only a delivery's shard writes its `state`.
    for (const { values } of doomed) values.delete("state");
    await store.write(doomed.flatMap(({ id, values }) => removals(id, [...values.keys()])));
  }
}

/** Asks each restored delivery's shard to adopt it. A shard that is asked twice does so once. */
export async function handToShards({ store, config }: Context, log: WorkLog): Promise<void> {
  const caps = new Caps(store);
  for await (const page of restoredDeliveries(store)) {
    await mapAtMost(page, PARALLEL_DELIVERIES, async ({ id, values, delivery }) => {
      const partKeys = [...values.keys()].filter((key) => key.startsWith(PART_KEY));
      if (partKeys.length > 0) {
        const body = partKeys.map((key) => values.get(key)).join("");
        await store.write([{ ...deliveryRow(id, "body"), value: body }]);
        await store.write(removals(id, partKeys));
      }
      // The backup lacks its place in the cap if it fired after the caps had been read.
      const { profile, owner, others = [], createdAt } = delivery;
      const action = config.actions.find(({ name }) => name === delivery.action);
      if (action) await caps.spend(action, { id: profile, keys: [owner, ...others] }, id, createdAt);
    });
    await log.post(page.map(({ id, delivery }) => adoptionRequest(id, delivery)));
  }
}

function removals(id: string, keys: string[]): Mutation[] {
  return keys.map((key) => ({ table: "deliveries", partition: id, key, value: undefined }));
}

async function* restoredDeliveries(store: Store): AsyncGenerator<Restored[]> {
  for await (const page of storedDeliveries(store)) {
    yield page.flatMap((stored) => {
      const state = stored.values.get("restored");
      return state ? [{ ...stored, delivery: JSON.parse(state) }] : [];
    });
  }
}

async function* storedDeliveries(store: Store): AsyncGenerator<Stored[]> {
  const found: Stored[] = [];
  for await (const rows of store.walk("deliveries")) {
    for (const { partition: id, key, value } of rows) {
      if (!DELIVERY_ID.test(id)) continue;
      if (found.at(-1)?.id !== id) found.push({ id, values: new Map() });
      found.at(-1)?.values.set(key, value);
    }
    // The last one may have more rows on the next page.
    yield found.splice(0, found.length - 1);
  }
  yield found;
}
