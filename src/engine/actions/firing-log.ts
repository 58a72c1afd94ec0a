import { isoTime } from "../../core/timestamp.ts";
import { groupBy } from "../../util/groups.ts";
import type { Context } from "../context.ts";
import { CappedLog } from "../storage/capped-log.ts";
import type { Page, PageRequest } from "../storage/page.ts";
import { type Delivery, deliveryRow } from "./deliveries.ts";

const KEPT_FIRINGS = 1000;

interface Noted {
  id: string;
  action: string;
  profile: string;
  time: number;
}

export interface Firing extends Omit<Noted, "time"> {
  time: string;
  /** Null if it has no webhook. */
  delivery: "pending" | "retrying" | "failed" | "delivered" | null;
}

/** The latest firings, for an operator to look at. Nothing waits for it, so a crash can lose the last few. */
export class FiringLog {
  readonly #context: Context;
  readonly #rows: CappedLog<Noted>;

  constructor(context: Context) {
    this.#context = context;
    this.#rows = new CappedLog(context, { table: "rejected", partition: "fired" }, KEPT_FIRINGS);
  }

  note(firing: Noted): void {
    this.#rows.add([firing]).catch(() => {});
  }

  /** Newest first. */
  async list(request: PageRequest): Promise<Page<Firing>> {
    const { store, config } = this.#context;
    const { items, next } = await this.#rows.list(request);
    // One that was judged again after a failure is noted again.
    const firings = [...groupBy(items, ({ id }) => id).values()].map(([latest]) => latest as Noted);
    const states = await store.get(firings.map(({ id }) => deliveryRow(id, "state")));
    const hasWebhook = (action: string): boolean =>
      config.actions.some(({ name, webhook }) => name === action && webhook);
    return {
      items: firings.map((firing, index) => ({
        ...firing,
        time: isoTime(firing.time),
        delivery: deliveryOf(states[index]) ?? (hasWebhook(firing.action) ? "pending" : null),
      })),
      next,
    };
  }

  async forget(keys: string[], before: number): Promise<void> {
    await this.#rows.idle();
    await this.#rows.remove(({ profile, time }) => time < before && keys.includes(profile));
  }

  idle(): Promise<void> {
    return this.#rows.idle();
  }
}

function deliveryOf(state: string | undefined): Firing["delivery"] {
  if (!state) return state === "" ? "delivered" : null;
  const { isGivenUp, attempts }: Delivery = JSON.parse(state);
  if (isGivenUp) return "failed";
  return attempts > 0 ? "retrying" : "pending";
}
