import { randomUUID } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import type { protos } from "@google-cloud/bigtable";
import { type CallOptions, Status } from "google-gax";
import type { BigtableSettings } from "../../core/config/store-settings.ts";
import { messageOf } from "../../core/errors.ts";
import { groupsOf, groupsWeighing, mapAtMost } from "../../core/groups.ts";
import {
  type Mutation,
  noUsage,
  type PartitionRow,
  type Range,
  type Row,
  type RowKey,
  type Scan,
  type Sharing,
  type Store,
  StoreUnavailable,
  scanPages,
  type Table,
} from "../../core/store.ts";
import { type Bounds, boundsOf, flatKey, rowAt, tableBounds } from "../flat-keys.ts";
import { bytesOf, countRead, countWritten, digestOf } from "../network.ts";
import { type Chunk, rowsIn, VALUE } from "./chunks.ts";
import { dataClient, tableName } from "./clients.ts";
import { EXPIRING, LASTING } from "./schema.ts";
import { setUp } from "./set-up.ts";

type Change = protos.google.bigtable.v2.IMutation;
type RowSet = protos.google.bigtable.v2.IRowSet;

const PARALLEL_REQUESTS = 64;
/** A read's request may be 512 KB, and a key up to 1.2 KB. */
const KEYS_PER_READ = 300;
const WRITE_BYTES = 2 ** 20;
/** This also keeps a request far below its limit of 100,000 mutations. */
const OVERHEAD_BYTES = 200;
const PAGE_ROWS = 256;
const RETRY_WAITS_MS = [20, 200];
const PASSING_FAULTS = [Status.UNAVAILABLE, Status.ABORTED, Status.INTERNAL, Status.CANCELLED];
const DIGEST = Buffer.from("d");
/** Bigtable's own deletes do not hide a write that lands later. This does, and is no text's first byte. */
const DELETED = Buffer.from([0xff]);

/** All of our tables in one of Bigtable's, with one row for each of ours. */
export class BigtableStore implements Store {
  readonly sharing: Sharing;
  readonly #client: ReturnType<typeof dataClient>;
  readonly #target: { tableName: string; appProfileId: string };
  readonly #timeoutMs: number;

  private constructor(settings: BigtableSettings, place: string) {
    this.#client = dataClient(settings);
    this.#target = { tableName: tableName(settings), appProfileId: settings.app_profile };
    this.#timeoutMs = settings.timeout;
    this.sharing = { place, usage: noUsage(), now: () => this.#now() };
  }

  /** `warn` is told of each setting that a promise needs and that could not be checked. */
  static async open(settings: BigtableSettings, warn: (message: string) => void): Promise<BigtableStore> {
    return new BigtableStore(settings, await setUp(settings, warn));
  }

  async write(mutations: Mutation[]): Promise<void> {
    countWritten(this.sharing.usage, mutations);
    const requests = groupsWeighing(mutations, WRITE_BYTES, (row) => bytesOf(row) + OVERHEAD_BYTES);
    await mapAtMost(requests, PARALLEL_REQUESTS, (rows) => this.#mutate(rows));
  }

  async get(keys: RowKey[]): Promise<(string | undefined)[]> {
    const flatKeys = keys.map(flatKey);
    const found = await mapAtMost(groupsOf(flatKeys, KEYS_PER_READ), PARALLEL_REQUESTS, (group) =>
      this.#read({ rowKeys: group.map((key) => Buffer.from(key)) }, group.length),
    );
    const values = new Map(found.flat());
    return flatKeys.map((key) => values.get(key));
  }

  /** One request for each, since a request's ranges are read in turn and share its limit. */
  scan(scans: Scan[]): Promise<Row[][]> {
    return mapAtMost(scans, PARALLEL_REQUESTS, async (scan) =>
      (await this.#readRange(boundsOf(scan), scan.limit)).map(([flat, value]) => ({
        key: rowAt(flat, value).key,
        value,
      })),
    );
  }

  /** Row by row: `dropRowRange` has a small daily quota. */
  async deleteRange(range: Range): Promise<void> {
    for await (const rows of scanPages(this, range, PAGE_ROWS)) {
      await this.write(rows.map(({ key }) => ({ ...range, key, value: undefined })));
    }
  }

  async compareAndSet(
    key: RowKey,
    expected: string | undefined,
    value: string | undefined,
  ): Promise<boolean> {
    const changes = changesFor({ ...key, value });
    if (value !== undefined) changes.push(setCell(LASTING, DIGEST, digestOf(value), 0));
    const digest = Buffer.from(digestOf(expected ?? ""));
    const holdsExpected = { valueRangeFilter: { startValueClosed: digest, endValueClosed: digest } };
    const request = {
      ...this.#target,
      rowKey: Buffer.from(flatKey(key)),
      ...(expected === undefined
        ? { predicateFilter: { cellsPerRowLimitFilter: 1 }, falseMutations: changes }
        : {
            predicateFilter: { chain: { filters: [{ columnQualifierRegexFilter: DIGEST }, holdsExpected] } },
            trueMutations: changes,
          }),
    };
    countWritten(this.sharing.usage, [{ ...key, value }]);
    // Never retried: a second try would find its own value, and report a loss.
    const [{ predicateMatched }] = await this.#call(
      (options) => this.#client.checkAndMutateRow(request, options),
      [],
    );
    return Boolean(predicateMatched) === (expected !== undefined);
  }

  async *walk(table: Table): AsyncIterable<PartitionRow[]> {
    for (let after: string | undefined; ; ) {
      const rows = await this.#readRange(tableBounds(table, after), PAGE_ROWS);
      if (rows.length > 0) yield rows.map(([flat, value]) => rowAt(flat, value));
      after = rows[PAGE_ROWS - 1]?.[0];
      if (after === undefined) return;
    }
  }

  close(): Promise<void> {
    return this.#client.close();
  }

  /** Entries fail singly, so each try sends only those that have not been confirmed. */
  #mutate(rows: Mutation[]): Promise<void> {
    let entries = rows.map((row) => ({ rowKey: Buffer.from(flatKey(row)), mutations: changesFor(row) }));
    return this.#call(async (options) => {
      const confirmed = new Set<number>();
      let fault: object = { code: Status.UNAVAILABLE, message: "some rows got no answer" };
      try {
        for await (const response of this.#client.mutateRows({ ...this.#target, entries }, options)) {
          for (const { index, status } of response.entries) {
            if (status?.code) fault = status;
            else confirmed.add(Number(index));
          }
        }
      } finally {
        entries = entries.filter((_, index) => !confirmed.has(index));
      }
      if (entries.length > 0) throw Object.assign(new Error(), fault);
    });
  }

  async #readRange({ gte, lt }: Bounds, limit: number): Promise<[string, string][]> {
    const range = { startKeyClosed: Buffer.from(gte), endKeyOpen: Buffer.from(lt) };
    return range.startKeyClosed.compare(range.endKeyOpen) < 0
      ? this.#read({ rowRanges: [range] }, limit)
      : [];
  }

  #read(rows: RowSet, rowsLimit: number): Promise<[string, string][]> {
    const unexpired = { timestampRangeFilter: { startTimestampMicros: Date.now() * 1000 } };
    const filters = [
      { interleave: { filters: [{ familyNameRegexFilter: LASTING }, unexpired] } },
      { cellsPerColumnLimitFilter: 1 },
      { valueRangeFilter: { endValueOpen: DELETED } },
    ];
    const filter = { chain: { filters } };
    return this.#call(async (options) => {
      const chunks: Chunk[][] = [];
      for await (const response of this.#client.readRows(
        { ...this.#target, rows, rowsLimit, filter },
        options,
      )) {
        chunks.push(response.chunks);
      }
      const found = rowsIn(chunks.flat());
      countRead(
        this.sharing.usage,
        found.map(([flat, value]) => rowAt(flat, value)),
      );
      return found;
    });
  }

  /** Bigtable dates the cell that an append makes. The row is in no table of ours, and expires. */
  async #now(): Promise<number> {
    const rules = [{ familyName: EXPIRING, columnQualifier: VALUE, appendValue: VALUE }];
    const [{ row }] = await this.#call((options) =>
      this.#client.readModifyWriteRow(
        { ...this.#target, rowKey: Buffer.from(`~${randomUUID()}`), rules },
        options,
      ),
    );
    return Number(row?.families?.[0]?.columns?.[0]?.cells?.[0]?.timestampMicros) / 1000;
  }

  async #call<Result>(
    request: (options: CallOptions) => Promise<Result>,
    waitsMs = RETRY_WAITS_MS,
  ): Promise<Result> {
    try {
      this.sharing.usage.requests++;
      // The client's own retries would take seconds.
      const noRetries = { retry: null, retryRequestOptions: { retries: 0, noResponseRetries: 0 } };
      return await request({ timeout: this.#timeoutMs, ...noRetries });
    } catch (cause) {
      const [waitMs, ...laterWaitsMs] = waitsMs;
      if (waitMs === undefined || !PASSING_FAULTS.includes((cause as { code: Status }).code)) {
        throw new StoreUnavailable(`Bigtable failed: ${messageOf(cause)}`, { cause });
      }
      await setTimeout(waitMs);
      return this.#call(request, laterWaitsMs);
    }
  }
}

function changesFor({ value, ttlSeconds, version }: Mutation): Change[] {
  if (version !== undefined) return [setCell(LASTING, VALUE, value ?? DELETED, version)];
  if (value === undefined) return [{ deleteFromRow: {} }];
  if (ttlSeconds === undefined) return [setCell(LASTING, VALUE, value, 0)];
  return [{ deleteFromRow: {} }, setCell(EXPIRING, VALUE, value, Date.now() + ttlSeconds * 1000)];
}

function setCell(familyName: string, columnQualifier: Buffer, value: string | Buffer, time: number): Change {
  return {
    setCell: { familyName, columnQualifier, value: Buffer.from(value), timestampMicros: time * 1000 },
  };
}
