import type { Store } from "../core/store.ts";
import { mustWait, myTurn } from "./turns.ts";

/** The store as bulk work sees it: whatever is done with an answer waits its turn. */
export function pacedStore(store: Store): Store {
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

/** At the back of the line: a busy background always has another answer, and would keep new requests out. */
function inTurn<Value>(value: Value): Value | Promise<Value> {
  return mustWait() ? myTurn().then(() => value) : value;
}
