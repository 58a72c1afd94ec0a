import type { Config } from "../core/config/config.ts";
import type { KeyOf } from "../core/identity/identifier.ts";
import type { Store } from "../core/store.ts";
import type { RollupTuning } from "./rollup/roll-up.ts";
import type { Clock } from "./stamps.ts";

/** What the parts of a running engine share. */
export interface Context {
  store: Store;
  config: Config;
  clock: Clock;
  keyOf: KeyOf;
  tuning: RollupTuning;
}
