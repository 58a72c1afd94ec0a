import type { Store } from "../../core/store.ts";
import { shouldYield, yieldToOthers } from "../../util/scheduler.ts";
import { tablesOver } from "./tables.ts";

/**
 * The store as bulk work sees it: whatever is done with an answer waits its turn. By default that is at the back of
 * the line, since a busy background always has another answer, and would keep new requests out.
 */
export function throttledStore(store: Store, wait: () => Promise<void> = yieldToOthers): Store {
  const inTurn = <Value>(value: Value): Value | Promise<Value> =>
    shouldYield() ? wait().then(() => value) : value;
  return {
    sharing: store.sharing,
    get: (keys) => store.get(keys).then(inTurn),
    scan: (scans) => store.scan(scans).then(inTurn),
    write: async (mutations) => store.write(await inTurn(mutations)),
    deleteRange: (range) => store.deleteRange(range),
    compareAndSet: (key, expected, value) => store.compareAndSet(key, expected, value),
    walk: (table) => store.walk(table),
    scrub: store.scrub?.bind(store),
    close: () => store.close(),
  };
}

/** The same parts, but with the store throttled, and with tables that are made over the throttled store. */
export function paced<Parts extends { store: Store }>(parts: Parts): Parts {
  const store = throttledStore(parts.store);
  return { ...parts, store, ...tablesOver(store) };
}
