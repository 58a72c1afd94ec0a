import type { Config } from "../../core/config/config.ts";
import { compareText } from "../../core/json.ts";
import type { Store } from "../../core/store.ts";
import { isoTime } from "../../core/timestamp.ts";
import { groupBy, joined, mapAtMost } from "../../util/groups.ts";
import { type Cancellation, type Progress, readProgress } from "../storage/deliveries.ts";
import type { Erased } from "../storage/erasures.ts";
import {
  type FiringRecord,
  isTally,
  readFired,
  readSuppressed,
  type StoredRecord,
  type SuppressionReason,
  walkRecords,
} from "../storage/firing-records.ts";
import type { Page, PageRequest } from "../storage/page.ts";
import type { Clock } from "../storage/sequence-ids.ts";
import { countsOf, KEPT_SUPPRESSIONS, standing } from "./suppressions.ts";

const PARALLEL_KEYS = 16;
/** With a filter, one page looks at this many of each key's records. */
const SEARCHED_RECORDS = 1000;

/** A record, with what has become of it. */
export interface ShownRecord
  extends Pick<FiringRecord, "id" | "action" | "trigger" | "terms" | "payload" | "keys"> {
  /** The profile's id at the time. */
  profile: string;
  time: string;
  outcome: FiringRecord["outcome"] | "cancelled";
  reason: SuppressionReason | Cancellation | null;
  /** Null if it has no webhook, or nothing was to be sent. */
  delivery: Progress["state"] | null;
}

export interface RecordRequest extends PageRequest {
  action?: string | undefined;
  id?: string | undefined;
}

export interface RecordPage extends Page<ShownRecord> {
  /** How often each action has been suppressed, with the firings whose records are no longer kept. */
  suppressed: Record<string, number>;
}

export interface RecordParts {
  store: Store;
  config: Config;
  clock: Clock;
  erased: Erased;
}

/** Reads the records of firings. What an erasure or the retention has ended is hidden before it is purged. */
export class FiringRecords {
  readonly #parts: RecordParts;

  constructor(parts: RecordParts) {
    this.#parts = parts;
  }

  /** The records under any of a person's keys, newest first. With a filter, a page can be short and still have a next. */
  async of(keys: string[], { limit, cursor = "", action, id }: RecordRequest): Promise<RecordPage> {
    const { store } = this.#parts;
    const read = (action ?? id) === undefined ? limit + 1 : Math.max(limit + 1, SEARCHED_RECORDS);
    const fired = await readFired(store, keys, cursor || undefined, read);
    const shelves = await mapAtMost(keys, PARALLEL_KEYS, async (key) =>
      this.#standingSuppressions(await readSuppressed(store, key)),
    );
    const byAction = groupBy(joined(shelves).sort(byPosition), ({ content }) => content.action);
    const suppressed = [...byAction.values()].flatMap((rows) =>
      rows.filter(isRecord).slice(0, KEPT_SUPPRESSIONS),
    );

    // Past the end of a key's full page, that key may have records that have not been read.
    const [readThrough] = fired.flatMap((rows) => rows[read - 1]?.position ?? []).sort();
    const rows = [...joined(fired).filter(this.#isKept), ...suppressed]
      .filter(({ position }) => position > cursor && (readThrough === undefined || position <= readThrough))
      .filter(
        ({ content }) =>
          (action ?? content.action) === content.action &&
          (id === undefined || id === (content as FiringRecord).id),
      )
      .sort(byPosition);
    const totalOf = (own: StoredRecord[]): number => Object.values(countsOf(own)).reduce((a, b) => a + b, 0);
    return {
      items: await this.#show(rows.slice(0, limit)),
      next: rows.length > limit ? rows[limit - 1]?.position : readThrough,
      suppressed: Object.fromEntries([...byAction].map(([name, own]) => [name, totalOf(own)])),
    };
  }

  /** Every record, or one action's, some at a time. `suppressed` counts those of the page, and those no longer kept. */
  async *all(
    action?: string,
  ): AsyncGenerator<{ records: ShownRecord[]; suppressed: ReturnType<typeof countsOf> }> {
    let unfinished: StoredRecord[] = [];
    const pageOf = async (
      rows: StoredRecord[],
    ): Promise<{ records: ShownRecord[]; suppressed: ReturnType<typeof countsOf> }> => {
      const counted = this.#standingSuppressions(rows.filter(({ shelf }) => shelf === "suppressed"));
      const latest = [...groupBy(counted, shelfOf).values()].flatMap((own) =>
        own.filter(isRecord).slice(0, KEPT_SUPPRESSIONS),
      );
      const fired = rows.filter((row) => row.shelf === "fired" && this.#isKept(row));
      return { records: await this.#show([...fired, ...latest]), suppressed: countsOf(counted) };
    };
    for await (const page of walkRecords(this.#parts.store, action)) {
      const rows = [...unfinished, ...page];
      // A profile's suppressions are judged together, and they may go on in the next page.
      const goesOn = ({ profileId, shelf }: StoredRecord): boolean =>
        shelf === "suppressed" && profileId === rows.at(-1)?.profileId;
      unfinished = rows.filter(goesOn);
      yield pageOf(rows.filter((row) => !goesOn(row)));
    }
    yield pageOf(unfinished);
  }

  #standingSuppressions(rows: StoredRecord[]): StoredRecord[] {
    return [...groupBy(rows, shelfOf).values()].flatMap(standing).filter(this.#isKept);
  }

  readonly #isKept = ({ profileId, content }: StoredRecord): boolean => {
    const { config, clock, erased } = this.#parts;
    const keys = isTally(content) ? [profileId] : content.keys;
    return (
      content.time >= config.retention.keptFrom(clock()) &&
      !keys.some((key) => erased.drops(key, { datedAt: content.time }))
    );
  };

  async #show(rows: StoredRecord[]): Promise<ShownRecord[]> {
    // A step that was taken again after a failure has written its records twice.
    const once = [...groupBy(rows, ({ content }) => (content as FiringRecord).id).values()].map(
      ([latest]) => latest as StoredRecord,
    );
    const sent = once
      .map(({ content }) => content as FiringRecord)
      .filter(({ delivery }) => delivery)
      .map(({ id }) => id);
    const progress = new Map(
      (await readProgress(this.#parts.store, sent)).map((each, index) => [sent[index], each]),
    );
    return once.flatMap(({ profileId, content }): ShownRecord[] => {
      const {
        id,
        action,
        time,
        outcome,
        reason = null,
        trigger,
        terms,
        payload,
        keys,
        delivery,
      } = content as FiringRecord;
      const { state = delivery ? "pending" : null, cancellation } = progress.get(id) ?? {};
      // The record is written just before its step is committed, and that step may have failed.
      if (delivery === "now" && !progress.get(id)) return [];
      const shown = {
        outcome: cancellation ? ("cancelled" as const) : outcome,
        reason: cancellation ?? reason,
      };
      return [
        {
          id,
          action,
          profile: profileId,
          time: isoTime(time),
          ...shown,
          delivery: state,
          trigger,
          terms,
          payload,
          keys,
        },
      ];
    });
  }
}

function isRecord({ content }: StoredRecord): boolean {
  return !isTally(content);
}

function shelfOf({ profileId, content }: StoredRecord): string {
  return profileId + content.action;
}

function byPosition(a: StoredRecord, b: StoredRecord): number {
  return compareText(a.position, b.position);
}
