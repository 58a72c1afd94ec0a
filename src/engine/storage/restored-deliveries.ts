import type { Mutation, PartitionRow, Store } from "../../core/store.ts";
import { DELIVERY_ID, type Delivery, deliveryRow, isClosed } from "./deliveries.ts";

// A backup holds each undelivered webhook as a `restored` row, which is its state, and as numbered parts of its body.
// A restore stores those rows as they are. No shard acts on them until the restore has finished.

const PART_KEY = "part ";
/** A whole body, once it is escaped, could be too large for one request of a restore. */
const PART = /.{1,65536}/gsu;

/** One delivery's rows. */
interface DeliveryRows {
  id: string;
  valuesByKey: Map<string, string>;
}

export interface RestoredDelivery extends DeliveryRows {
  delivery: Delivery;
}

/** The rows that a backup holds for the closed deliveries, and the open ones that `isWanted` accepts, a page at a time. */
export async function* backUpDeliveries(
  store: Store,
  isWanted: (delivery: Delivery) => boolean,
): AsyncGenerator<PartitionRow[]> {
  for await (const page of walkDeliveryRows(store)) {
    yield page.flatMap(({ id, valuesByKey }) => {
      const state = valuesByKey.get("state") ?? valuesByKey.get("restored");
      if (state === undefined) return [];
      // The records of firings look here for what became of them.
      if (isClosed(state)) return [{ partition: id, key: "state", value: state }];
      const delivery: Delivery = JSON.parse(state);
      const body = valuesByKey.get("body");
      // A delivery with no body has just been delivered, or it is too large and is about to be given up.
      if ((body === undefined && !delivery.isGivenUp) || !isWanted(delivery)) return [];
      const parts = (body?.match(PART) ?? []).map((value, index) => ({
        partition: id,
        key: PART_KEY + String(index).padStart(3, "0"),
        value,
      }));
      return [...parts, { partition: id, key: "restored", value: state }];
    });
  }
}

/** Reads the deliveries that a backup has brought and that no shard has adopted yet, a page at a time. */
export async function* walkRestoredDeliveries(store: Store): AsyncGenerator<RestoredDelivery[]> {
  for await (const page of walkDeliveryRows(store)) {
    yield page.flatMap((rows) => {
      const state = rows.valuesByKey.get("restored");
      return state ? [{ ...rows, delivery: JSON.parse(state) }] : [];
    });
  }
}

/** Leaves any `state` row alone, since only a delivery's shard may write that. */
export function deleteRestoredDeliveries(store: Store, deliveries: RestoredDelivery[]): Promise<void> {
  return store.write(
    deliveries.flatMap(({ id, valuesByKey }) =>
      deletions(
        id,
        [...valuesByKey.keys()].filter((key) => key !== "state"),
      ),
    ),
  );
}

/** Replaces the parts of a restored delivery's body with the whole body. */
export async function joinRestoredBody(store: Store, { id, valuesByKey }: RestoredDelivery): Promise<void> {
  const partKeys = [...valuesByKey.keys()].filter((key) => key.startsWith(PART_KEY));
  if (partKeys.length === 0) return;
  const body = partKeys.map((key) => valuesByKey.get(key)).join("");
  await store.write([{ ...deliveryRow(id, "body"), value: body }]);
  await store.write(deletions(id, partKeys));
}

function deletions(id: string, keys: string[]): Mutation[] {
  return keys.map((key) => ({ table: "deliveries", partition: id, key, value: undefined }));
}

async function* walkDeliveryRows(store: Store): AsyncGenerator<DeliveryRows[]> {
  const found: DeliveryRows[] = [];
  for await (const rows of store.walk("deliveries")) {
    for (const { partition: id, key, value } of rows) {
      if (!DELIVERY_ID.test(id)) continue;
      if (found.at(-1)?.id !== id) found.push({ id, valuesByKey: new Map() });
      found.at(-1)?.valuesByKey.set(key, value);
    }
    // The last delivery may have more rows on the next page.
    yield found.splice(0, found.length - 1);
  }
  yield found;
}
