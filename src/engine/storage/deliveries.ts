import { getOne, type Range, type RowKey, type Store, scanAll } from "../../core/store.ts";
import type { ShardTransaction } from "./shard-transaction.ts";

// The `deliveries` table. Each delivery has a partition, named by its id, with these rows:
//
//   state       the `Delivery`. Once the delivery is closed the row is empty, which keeps it from being made again.
//   body        the webhook's body
//   restored    the state that came with a backup, until the delivery's shard has adopted it
//   part N      a part of the body that came with a backup (see `restored-deliveries.ts`)
//
// Each identifier's key has a partition too. It lists the open deliveries that hold the identifier's data, so that an
// erasure can find them.

export const DELIVERY_ID = /^msg_[\da-f]{32}$/;

/** One firing on its way to a webhook. */
export interface Delivery {
  action: string;
  profile: string;
  /** The key whose shard looks after the delivery. */
  owner: string;
  /** The profile's other keys when the delivery was made. The body holds their data too. */
  others?: string[];
  createdAt: number;
  attempts: number;
  /** When the next attempt is due. For a delivery that has been given up, it is when the delivery is deleted. */
  due: number;
  isGivenUp?: boolean | undefined;
  error?: string | undefined;
}

/** It is undefined if there has never been such a delivery. */
export type DeliveryState = Delivery | "closed" | undefined;

export function deliveryRow(id: string, key: "state" | "body" | "restored"): RowKey {
  return { table: "deliveries", partition: id, key };
}

export function openDeliveries(key: string): Range {
  return { table: "deliveries", partition: key };
}

/** A transaction remembers what it has read, so reading many ids at once also prefetches them. */
export async function readDeliveries(
  source: Store | ShardTransaction,
  ids: string[],
): Promise<DeliveryState[]> {
  return (await source.get(ids.map((id) => deliveryRow(id, "state")))).map(decodeState);
}

export function readBody(store: Store, id: string): Promise<string | undefined> {
  return getOne(store, deliveryRow(id, "body"));
}

/** The ids of the open deliveries that hold data of this key. */
export async function readOpenDeliveryIds(store: Store, key: string): Promise<string[]> {
  return (await scanAll(store, openDeliveries(key))).map((row) => row.key);
}

/** Reads every open delivery in the store, a page at a time. */
export async function* walkOpenDeliveries(
  store: Store,
): AsyncGenerator<{ id: string; delivery: Delivery }[]> {
  for await (const rows of store.walk("deliveries")) {
    yield rows
      .filter(({ key, value }) => key === "state" && value)
      .map(({ partition, value }) => ({ id: partition, delivery: JSON.parse(value) }));
  }
}

export function prepareBody(transaction: ShardTransaction, id: string, body: string): void {
  transaction.prepare({ ...deliveryRow(id, "body"), value: body });
}

export function deleteBody(transaction: ShardTransaction, id: string): void {
  transaction.write({ ...deliveryRow(id, "body"), value: undefined });
}

/** Lists a new delivery under each of its keys. */
export function indexDelivery(transaction: ShardTransaction, id: string, delivery: Delivery): void {
  for (const row of indexRows(id, delivery)) transaction.set(row, "");
}

export function saveDelivery(transaction: ShardTransaction, id: string, delivery: Delivery): void {
  transaction.set(deliveryRow(id, "state"), JSON.stringify(delivery));
}

export function closeDelivery(transaction: ShardTransaction, id: string, delivery: Delivery): void {
  transaction.set(deliveryRow(id, "state"), "");
  for (const row of indexRows(id, delivery)) transaction.set(row, undefined);
  deleteBody(transaction, id);
}

/** Reads the states that a backup has brought for these deliveries, and deletes them. */
export async function takeRestored(
  transaction: ShardTransaction,
  ids: string[],
): Promise<(Delivery | undefined)[]> {
  const rows = ids.map((id) => deliveryRow(id, "restored"));
  const values = await transaction.get(rows);
  for (const row of rows) transaction.write({ ...row, value: undefined });
  return values.map((value) => (value === undefined ? undefined : JSON.parse(value)));
}

function indexRows(id: string, { owner, others = [] }: Delivery): RowKey[] {
  return [owner, ...others].map((key) => ({ ...openDeliveries(key), key: id }));
}

function decodeState(value: string | undefined): DeliveryState {
  if (value === undefined) return undefined;
  return value === "" ? "closed" : JSON.parse(value);
}
