import { hash } from "node:crypto";
import { setImmediate } from "node:timers/promises";
import type { Event } from "../core/event.ts";
import { type Order, orderOf } from "../core/order.ts";
import type { Mutation, Row, RowKey, Store } from "../core/store.ts";
import { decodeRow, queuePages, queueRow, weightOf } from "./queue-rows.ts";
import type { Stamp } from "./stamps.ts";

/** About a millisecond of work. Other requests run between slices. */
const SLICE_WEIGHT = 96;

/** Where an event is in its queue: `stamp.index`. */
export type Place = string;

export interface Entry {
  event: Event;
  order: Order;
  stamp: Stamp;
  place: Place;
  /** The same for every copy of an event. */
  fingerprint: string;
}

export interface Slice {
  /** Without repeats. */
  entries: Entry[];
  /** The weight of its rows, repeats included. */
  size: number;
  through: Stamp;
}

/** One anchor's events, in the order in which they arrived. */
export class Queue {
  readonly #store: Store;
  readonly #anchorKey: string;

  constructor(store: Store, anchorKey: string) {
    this.#store = store;
    this.#anchorKey = anchorKey;
  }

  /**
   * The first copy of each event after a stamp. Once an anchor is rolled up, `seen` knows where its
   * first copies are; until then the queue must be read from its start.
   */
  async *read(after: Stamp, isRolledUp: boolean): AsyncGenerator<Slice> {
    const unseen = new Set<string>();
    let isFirstSlice = true;
    for await (const { entries: copies, size, through } of this.#slices(after)) {
      if (!isFirstSlice) await setImmediate();
      isFirstSlice = false;
      const firstPlaces = isRolledUp ? await this.#store.get(copies.map((copy) => this.#seenRow(copy))) : [];
      const entries = copies.filter(({ fingerprint, place }, index) => {
        if (firstPlaces[index] !== undefined) return firstPlaces[index] === place;
        return !unseen.has(fingerprint) && unseen.add(fingerprint);
      });
      yield { entries, size, through };
    }
  }

  async eventAt(place: Place): Promise<Event> {
    const [stamp = "", index] = place.split(".");
    const [row = "[]"] = await this.#store.get([queueRow(this.#anchorKey, stamp)]);
    const stored = decodeRow(row)[Number(index)];
    if (!stored) throw new Error(`The queue of ${this.#anchorKey} has no event at ${place}`);
    return stored.event;
  }

  markSeen(entry: Entry): Mutation {
    return { ...this.#seenRow(entry), value: entry.place };
  }

  async *#slices(after: Stamp): AsyncGenerator<Slice> {
    let slice: Slice = { entries: [], size: 0, through: after };
    for await (const rows of queuePages(this.#store, this.#anchorKey, after)) {
      for (const row of rows) {
        const entries = this.#entriesIn(row);
        slice.entries.push(...entries);
        slice.size += weightOf(entries.length, row.value.length);
        slice.through = row.key;
        if (slice.size < SLICE_WEIGHT) continue;
        yield slice;
        slice = { entries: [], size: 0, through: row.key };
      }
    }
    if (slice.size > 0) yield slice;
  }

  #entriesIn({ key: stamp, value }: Row): Entry[] {
    return decodeRow(value).map(({ event, position }, index) => {
      // As JSON, names that differ only in a lone surrogate still hash apart.
      const fingerprint = hash("sha1", JSON.stringify(event.event) + event.id, "base64url").slice(0, 20);
      const tieBreak = fingerprint.slice(0, 6) + this.#anchorKey.slice(0, 8);
      const order = orderOf(event.time, position, event.id, tieBreak);
      return { event, order, stamp, place: `${stamp}.${index}`, fingerprint };
    });
  }

  #seenRow({ fingerprint }: Entry): RowKey {
    return { table: "seen", partition: this.#anchorKey, key: fingerprint };
  }
}
