import type { Config } from "../core/config/config.ts";
import type { KeyOf } from "../core/identity/identifier.ts";
import type { Store } from "../core/store.ts";
import type { ClockHistory } from "./coordination/clock-history.ts";
import type { Coordinator } from "./coordination/coordinator.ts";
import type { RollupTuning } from "./profiles/rollups/advance-rollup.ts";
import type { Erased } from "./storage/erasures.ts";
import type { Clock, SequenceIds } from "./storage/sequence-ids.ts";
import type { Tables } from "./storage/tables.ts";

/** What the parts of a running engine share. */
export interface Context extends Tables {
  store: Store;
  config: Config;
  clock: Clock;
  clockHistory: ClockHistory;
  sequenceIds: SequenceIds;
  coordinator: Coordinator;
  erased: Erased;
  keyOf: KeyOf;
  tuning: RollupTuning;
}
