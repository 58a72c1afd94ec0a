import type { Store } from "../../core/store.ts";
import { shouldYield, yieldToOthers } from "../../util/scheduler.ts";
import { tablesOver } from "./tables.ts";

/**
 * The store as bulk work sees it. When other work is waiting, each read and each answer is held back until `wait`
 * resolves. The embedded store does a read's work at once, and a busy background always has another answer to handle.
 * Either would otherwise keep new requests from being served.
 */
export function throttledStore(store: Store, wait: () => Promise<void> = yieldToOthers): Store {
  const afterOthers = <Value>(value: Value): Value | Promise<Value> =>
    shouldYield() ? wait().then(() => value) : value;
  const inTurn = <Value>(read: () => Promise<Value>): Promise<Value> =>
    (shouldYield() ? wait().then(read) : read()).then(afterOthers);
  return {
    sharing: store.sharing,
    get: (keys) => inTurn(() => store.get(keys)),
    scan: (scans) => inTurn(() => store.scan(scans)),
    write: async (mutations) => store.write(await afterOthers(mutations)),
    deleteRange: (range) => store.deleteRange(range),
    compareAndSet: (key, expected, value) => store.compareAndSet(key, expected, value),
    walk: (table) => store.walk(table),
    scrub: store.scrub?.bind(store),
    close: () => store.close(),
  };
}

/** The same parts, but with the store throttled, and with tables that are made over the throttled store. */
export function throttle<Parts extends { store: Store }>(parts: Parts): Parts {
  const store = throttledStore(parts.store);
  return { ...parts, store, ...tablesOver(store) };
}
