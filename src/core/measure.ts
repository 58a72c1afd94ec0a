import type { Aggregate } from "./aggregates/aggregate.ts";
import { traits } from "./aggregates/traits.ts";
import type { Event } from "./event.ts";
import type { Order } from "./order.ts";
import type { Window } from "./window.ts";

/** Something computed from a profile's events: an aggregating attribute, or the traits. */
export interface Measure {
  /** Changes with anything that changes what is computed, so a rollup is never read under a new meaning. */
  hash: string;
  aggregate: Aggregate;
  window: Window | undefined;
  /** Whether it has `once_per`. */
  claims: boolean;
  match(event: Event, order: Order): Match | undefined;
}

/** What one event adds to a measure. */
export interface Match {
  order: Order;
  summary: unknown;
  /** The event's `once_per` value. Of the events with one claim, only the earliest counts. */
  claim?: string | undefined;
}

export const TRAITS: Measure = {
  hash: "traits",
  aggregate: traits,
  window: undefined,
  claims: false,
  match(event, order) {
    const summary = event.type === "identify" ? traits.lift(event.traits, order) : undefined;
    return summary && { order, summary };
  },
};
