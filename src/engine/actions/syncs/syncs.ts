import type { Config } from "../../../core/config/config.ts";
import { isEntityId, unownedLogOf } from "../../../core/entities/ids.ts";
import type { Json } from "../../../core/json.ts";
import type { Store } from "../../../core/store.ts";
import type { Sync } from "../../../core/sync.ts";
import { isoTime } from "../../../core/timestamp.ts";
import { generationOf } from "../../audiences/generations.ts";
import type { Coordinator } from "../../coordination/coordinator.ts";
import type { Erased } from "../../storage/erasures.ts";
import type { Page, PageRequest } from "../../storage/page.ts";
import type { SequenceIds } from "../../storage/sequence-ids.ts";
import { readShardStates } from "../../storage/shard-states.ts";
import { readListKeys, readRecords, type SyncRecord } from "../../storage/sync-records.ts";
import {
  EMPTY_SYNC_STATE,
  readSyncRequests,
  readSyncStates,
  writeSyncRequest,
} from "../../storage/sync-states.ts";
import { unreadIds } from "./intake.ts";
import { changeFor } from "./ledger.ts";

export interface SyncStatus {
  name: string;
  audience: string;
  policy: string | null;
  state: "building" | "sending" | "waiting" | "refused" | "current";
  sent: number;
  pending: number;
  refused: number;
  /** The latest failure, for as long as the outage lasts or any record is refused. */
  error: string | null;
  errorAt: string | null;
  nextAttemptAt: string | null;
}

export interface RefusedRecord {
  change: "add" | "remove";
  /** Null if the record is too large to keep, or if it is of someone who has been erased. */
  record: Json;
  profile: string | null;
  error: string;
  attempts: number;
  nextAttemptAt: string | null;
}

interface SyncsParts {
  store: Store;
  config: Config;
  coordinator: Coordinator;
  sequenceIds: SequenceIds;
  erased: Erased;
}

/** A record's values are kept until it has been removed, but those of an erased person are shown to nobody. */
export function shownOf(
  { holders, witness, former, value = null }: SyncRecord,
  erased: Erased,
): Pick<RefusedRecord, "record" | "profile"> {
  const profile = (holders > 0 ? witness : former) ?? null;
  return profile !== null && erased.has(isEntityId(profile) ? unownedLogOf(profile) : profile)
    ? { record: null, profile: null }
    : { record: value, profile };
}

/** What an operator can see of syncs, and do about them, from any server. */
export class Syncs {
  readonly #parts: SyncsParts;

  constructor(parts: SyncsParts) {
    this.#parts = parts;
  }

  async list(): Promise<SyncStatus[]> {
    const { store, config, coordinator } = this.#parts;
    if (config.syncs.length === 0) return [];
    // Work moves from the shards to the syncs, so reading them in this order misses none.
    const shards = await readShardStates(store, coordinator.shardCount);
    const [states, requests] = await Promise.all([readSyncStates(store), readSyncRequests(store)]);
    const isSwept = shards.every(({ sweptFor }) => sweptFor === generationOf(this.#parts.config));
    return config.syncs.map(({ name, key, audience, policy = null, destination }) => {
      const state = states.get(key) ?? EMPTY_SYNC_STATE;
      const { counts, outage, lastFailure } = state;
      const isBuilding =
        !isSwept ||
        state.destination !== destination ||
        state.passes.length > 0 ||
        state.request !== requests.get(key);
      const pending = Math.max(counts.pending + unreadIds(key, state, shards), Number(isBuilding));
      const failure = outage || counts.refused > 0 ? lastFailure : undefined;
      const settled = counts.refused > 0 ? "refused" : "current";
      return {
        name,
        audience,
        policy,
        state: outage ? "waiting" : isBuilding ? "building" : pending > counts.refused ? "sending" : settled,
        sent: counts.sent,
        pending,
        refused: counts.refused,
        error: failure?.error ?? null,
        errorAt: failure ? isoTime(failure.at) : null,
        nextAttemptAt: outage ? isoTime(outage.until) : null,
      };
    });
  }

  async refused({ key }: Sync, { limit, cursor }: PageRequest): Promise<Page<RefusedRecord>> {
    const { store, erased } = this.#parts;
    const hashes = await readListKeys(store, key, "refused", cursor, limit + 1);
    const items = (await readRecords(store, key, hashes.slice(0, limit))).flatMap(
      (record): RefusedRecord[] => {
        const change = record && changeFor(record);
        if (!change || !record.refusal) return [];
        const { refusal, due } = record;
        return [
          {
            change,
            ...shownOf(record, erased),
            error: refusal.error,
            attempts: refusal.count,
            nextAttemptAt: typeof due === "number" ? isoTime(due) : null,
          },
        ];
      },
    );
    return { items, next: hashes.length > limit ? hashes[limit - 1] : undefined };
  }

  /** Ends the wait of an outage, and has every refused record tried now. */
  retry({ key }: Sync): Promise<void> {
    return writeSyncRequest(this.#parts.store, key, this.#parts.sequenceIds.next());
  }
}
