import type { Config } from "../core/config/config.ts";
import type { KeyOf } from "../core/identity/identifier.ts";
import type { Store } from "../core/store.ts";
import type { ClockHistory } from "./clock/clock-history.ts";
import type { Fleet } from "./fleet.ts";
import type { Erased } from "./removal/erased.ts";
import type { RollupTuning } from "./rollup/roll-up.ts";
import type { Clock, Stamps } from "./stamps.ts";

/** What the parts of a running engine share. */
export interface Context {
  store: Store;
  config: Config;
  clock: Clock;
  clockHistory: ClockHistory;
  stamps: Stamps;
  fleet: Fleet;
  erased: Erased;
  keyOf: KeyOf;
  tuning: RollupTuning;
}
