import { getOne, type Mutation, type Range, type RowKey, type Store, scanAll } from "../../core/store.ts";
import type { ShardTransaction } from "./shard-transaction.ts";

// The `deliveries` table. Each delivery has a partition, named by its id, with these rows:
//
//   state       the `Delivery`. Once the delivery is closed the row is empty, or says why it was not sent. That keeps
//               it from being made again.
//   body        what the request is made from (see `actions/message.ts`)
//   restored    the state that came with a backup or an erasure, until the delivery's shard has adopted it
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
  /** How many of those an operator asked for. */
  manualAttempts?: number | undefined;
  /** While such an attempt is under way, the schedule that goes on if it fails. */
  resumes?: { due: number; isGivenUp: boolean } | undefined;
  /** Its body lists an erased person's identifiers. */
  isOfErasure?: boolean | undefined;
  /** When the next attempt is due. For a delivery that has been given up, it is when the delivery is deleted. */
  due: number;
  isGivenUp?: boolean | undefined;
  error?: string | undefined;
}

/** It is undefined if there has never been such a delivery. */
export type DeliveryState = Delivery | "closed" | undefined;

export type Cancellation = "policy" | "expired" | "erased";

/** What has become of a delivery so far. */
export interface Progress {
  state: "pending" | "retrying" | "failed" | "delivered" | "cancelled";
  cancellation?: Cancellation | undefined;
}

export function isClosed(stateValue: string): boolean {
  return !stateValue.startsWith("{");
}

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

/** Each is undefined if there has never been such a delivery. */
export async function readProgress(store: Store, ids: string[]): Promise<(Progress | undefined)[]> {
  return (await store.get(ids.map((id) => deliveryRow(id, "state")))).map((value) => {
    if (value === undefined) return undefined;
    if (isClosed(value)) return progressAtEnd(value);
    const { isGivenUp, attempts }: Delivery = JSON.parse(value);
    return { state: isGivenUp ? "failed" : attempts > 0 ? "retrying" : "pending" };
  });
}

/** The rows of a delivery that is made outside any step, for its shard to adopt. */
export function offeredDeliveryRows(id: string, delivery: Delivery, body: string): Mutation[] {
  return [
    { ...deliveryRow(id, "body"), value: body },
    { ...deliveryRow(id, "restored"), value: JSON.stringify(delivery) },
  ];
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
      .filter(({ key, value }) => key === "state" && !isClosed(value))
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

export function closeDelivery(
  transaction: ShardTransaction,
  id: string,
  delivery: Delivery,
  end: Cancellation | "failed" | undefined,
): void {
  transaction.set(deliveryRow(id, "state"), end ?? "");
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

function progressAtEnd(end: string): Progress {
  if (end === "") return { state: "delivered" };
  return end === "failed" ? { state: "failed" } : { state: "cancelled", cancellation: end as Cancellation };
}

function indexRows(id: string, { owner, others = [] }: Delivery): RowKey[] {
  return [owner, ...others].map((key) => ({ ...openDeliveries(key), key: id }));
}

function decodeState(value: string | undefined): DeliveryState {
  if (value === undefined) return undefined;
  return isClosed(value) ? "closed" : JSON.parse(value);
}
