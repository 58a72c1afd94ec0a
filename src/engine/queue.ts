import { hash } from "node:crypto";
import type { Event } from "../core/event.ts";
import { type Order, orderOf } from "../core/order.ts";
import type { Row, Store } from "../core/store.ts";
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
  /** In its row. */
  index: number;
  place: Place;
  /** The same for every copy of an event. */
  fingerprint: string;
}

export interface Slice {
  entries: Entry[];
  /** The weight of its rows. */
  size: number;
  through: Stamp;
}

export function fingerprintOf({ id, event }: Pick<Event, "id" | "event">): string {
  // As JSON, names that differ only in a lone surrogate still hash apart.
  return hash("sha1", JSON.stringify(event) + id, "base64url").slice(0, 20);
}

export function stampOf(place: Place): Stamp {
  return place.slice(0, place.indexOf("."));
}

/** One anchor's events, in the order in which they arrived, with their repeats. */
export class Queue {
  readonly #store: Store;
  readonly #anchorKey: string;

  constructor(store: Store, anchorKey: string) {
    this.#store = store;
    this.#anchorKey = anchorKey;
  }

  async *read(after: Stamp, before?: Stamp): AsyncGenerator<Slice> {
    let slice: Slice = { entries: [], size: 0, through: after };
    for await (const rows of queuePages(this.#store, this.#anchorKey, after, before)) {
      for (const row of rows) {
        if (slice.size >= SLICE_WEIGHT) {
          yield slice;
          await new Promise(setImmediate);
          slice = { entries: [], size: 0, through: after };
        }
        const entries = this.entriesIn(row);
        slice.entries.push(...entries);
        slice.size += weightOf(entries.length, row.value.length);
        slice.through = row.key;
      }
    }
    if (slice.size > 0) yield slice;
  }

  /** By place. It holds the other entries of the same rows too. */
  async entriesAt(places: Place[]): Promise<Map<Place, Entry>> {
    const stamps = [...new Set(places.map(stampOf))];
    const values = await this.#store.get(stamps.map((stamp) => queueRow(this.#anchorKey, stamp)));
    const entries = stamps.flatMap((key, index) => this.entriesIn({ key, value: values[index] ?? "[]" }));
    return new Map(entries.map((entry) => [entry.place, entry]));
  }

  entriesIn({ key: stamp, value }: Row): Entry[] {
    return decodeRow(value).map(({ event, position, index }) => {
      const fingerprint = fingerprintOf(event);
      const tieBreak = fingerprint.slice(0, 6) + this.#anchorKey.slice(0, 8);
      const order = orderOf(event.time, position, event.id, tieBreak);
      return { event, order, stamp, index, place: `${stamp}.${index}`, fingerprint };
    });
  }
}
