import { useSyncExternalStore } from "react";
import { Signal } from "../api/signal.ts";

const TICK_MS = 1000;

const ticks = new Signal(0);
setInterval(() => ticks.set(ticks.get() + 1), TICK_MS);

/** A value that depends on the time. It is worked out each second, and the component renders again only if it differs. */
export function useTicking<Value extends string | boolean>(compute: () => Value): Value {
  return useSyncExternalStore(ticks.subscribe, compute);
}
