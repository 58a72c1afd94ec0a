import { randomUUID } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import type { protos } from "@google-cloud/bigtable";
import type { BigtableClient } from "@google-cloud/bigtable/build/src/v2/index.js";
import { type CallOptions, Status } from "google-gax";
import type { BigtableSettings } from "../../core/config/store-settings.ts";
import { messageOf } from "../../core/errors.ts";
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
import { groupsOf, groupsWeighing, mapAtMost } from "../../util/groups.ts";
import { type Bounds, boundsOf, flatKey, rowAt, tableBounds } from "../flat-keys.ts";
import { bytesOf, countWritten, digestOf } from "../network.ts";
import { type Cell, type Chunk, cellsIn, VALUE } from "./chunks.ts";
import { ClientPool } from "./client-pool.ts";
import { tableName } from "./clients.ts";
import { type BigtableMutation, isMarker, mutationsFor, reaping, setCell } from "./mutations.ts";
import { EXPIRING, LASTING } from "./schema.ts";
import { setUp } from "./set-up.ts";

type RowSet = protos.google.bigtable.v2.IRowSet;

const PARALLEL_REQUESTS = 64;
/** A read's request may be 512 KB, and a key up to 1.2 KB. */
const KEYS_PER_READ = 300;
const WRITE_BYTES = 2 ** 20;
/** Added to each row's size, which also keeps a request far below Bigtable's limit of 100,000 mutations. */
const OVERHEAD_BYTES = 200;
const PAGE_ROWS = 256;
const RETRY_WAITS_MS = [20, 200];
const PASSING_FAULTS = [Status.UNAVAILABLE, Status.ABORTED, Status.INTERNAL, Status.CANCELLED];
const DIGEST = Buffer.from("d");

/** Keeps all of the store's tables in one Bigtable table, with one Bigtable row for each row. */
export class BigtableStore implements Store {
  readonly sharing: Sharing;
  readonly #usage = noUsage();
  readonly #clients: ClientPool;
  readonly #target: { tableName: string; appProfileId: string };
  readonly #timeoutMs: number;
  #clockOffsetMs = Date.now() - performance.now();

  private constructor(settings: BigtableSettings, place: string) {
    this.#clients = new ClientPool(settings);
    this.#target = { tableName: tableName(settings), appProfileId: settings.app_profile };
    this.#timeoutMs = settings.timeout;
    this.sharing = { place, usage: this.#usage, now: () => this.#now() };
  }

  /** `warn` is called for each setting that Backstitch's guarantees depend on and that could not be checked. */
  static async open(settings: BigtableSettings, warn: (message: string) => void): Promise<BigtableStore> {
    return new BigtableStore(settings, await setUp(settings, warn));
  }

  async write(mutations: Mutation[]): Promise<void> {
    countWritten(this.#usage, mutations);
    const requests = groupsWeighing(mutations, WRITE_BYTES, (row) => bytesOf(row) + OVERHEAD_BYTES);
    await mapAtMost(requests, PARALLEL_REQUESTS, (rows) =>
      this.#mutate(
        rows.map((row) => ({ rowKey: Buffer.from(flatKey(row)), mutations: mutationsFor(row, this.#time) })),
      ),
    );
  }

  async get(keys: RowKey[]): Promise<(string | undefined)[]> {
    const flatKeys = keys.map(flatKey);
    const found = await mapAtMost(groupsOf(flatKeys, KEYS_PER_READ), PARALLEL_REQUESTS, (group) =>
      this.#read({ rowKeys: group.map((key) => Buffer.from(key)) }, group.length),
    );
    const values = new Map(rowsOf(found.flat()));
    return flatKeys.map((key) => values.get(key));
  }

  /**
   * Each scan is a request of its own, since Bigtable reads a request's ranges one after another, under one limit.
   */
  scan(scans: Scan[]): Promise<Row[][]> {
    return mapAtMost(scans, PARALLEL_REQUESTS, async (scan) =>
      (await this.#readRange(boundsOf(scan), scan.limit)).map(([flat, value]) => ({
        key: rowAt(flat, value).key,
        value,
      })),
    );
  }

  /** Deletes row by row, because Bigtable's `dropRowRange` has a small daily quota. */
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
    const changes = mutationsFor({ ...key, value }, this.#time);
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
    countWritten(this.#usage, [{ ...key, value }]);
    // This is never retried. If the first attempt had applied, a second would find the new value and report a
    // mismatch.
    const [{ predicateMatched }] = await this.#call(
      (client, options) => client.checkAndMutateRow(request, options),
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
    return this.#clients.close();
  }

  /** Each entry of a request can fail by itself, so a retry sends only the entries that have not been confirmed. */
  #mutate(all: { rowKey: Buffer; mutations: BigtableMutation[] }[]): Promise<void> {
    let entries = all;
    return this.#call(async (client, options) => {
      const confirmed = new Set<number>();
      let fault: object = { code: Status.UNAVAILABLE, message: "some rows got no answer" };
      try {
        for await (const response of client.mutateRows({ ...this.#target, entries }, options)) {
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
    const endKeyOpen = Buffer.from(lt);
    const found: [string, string][] = [];
    // Deletion markers count towards a request's limit. If they leave the result short, more pages are read.
    for (
      let [from, pageRows] = [gte, limit];
      Buffer.from(from).compare(endKeyOpen) < 0;
      pageRows = Math.max(limit, PAGE_ROWS)
    ) {
      const cells = await this.#read(
        { rowRanges: [{ startKeyClosed: Buffer.from(from), endKeyOpen }] },
        pageRows,
      );
      for (const row of rowsOf(cells)) found.push(row);
      if (cells.length < pageRows || found.length >= limit) break;
      from = `${cells.at(-1)?.rowKey}\0`;
    }
    return found.slice(0, limit);
  }

  async #read(rows: RowSet, rowsLimit: number): Promise<Cell[]> {
    const unexpired = { timestampRangeFilter: { startTimestampMicros: this.#time * 1000 } };
    const current = { interleave: { filters: [{ familyNameRegexFilter: LASTING }, unexpired] } };
    const request = {
      ...this.#target,
      rows,
      rowsLimit,
      filter: { chain: { filters: [current, { cellsPerColumnLimitFilter: 1 }] } },
    };
    const cells = await this.#call(async (client, options) => {
      const chunks: Chunk[][] = [];
      for await (const response of client.readRows(request, options)) chunks.push(response.chunks);
      return cellsIn(chunks.flat());
    });
    this.#usage.rowsRead += cells.length;
    for (const { rowKey, value } of cells)
      this.#usage.bytesRead += Buffer.byteLength(rowAt(rowKey, "").key) + value.length;

    const reaped = cells.flatMap((cell) => {
      const change = reaping(cell, this.#time);
      return change ? [{ rowKey: Buffer.from(cell.rowKey), mutations: [change] }] : [];
    });
    // If removing the old markers fails, the next read that meets them tries again.
    if (reaped.length > 0) await this.#mutate(reaped).catch(() => {});
    return cells;
  }

  /**
   * Reads Bigtable's clock from the timestamp that it gives an appended cell. The row belongs to no table, and
   * expires.
   */
  async #now(): Promise<number> {
    const rules = [{ familyName: EXPIRING, columnQualifier: VALUE, appendValue: VALUE }];
    const [{ row }] = await this.#call((client, options) =>
      client.readModifyWriteRow({ ...this.#target, rowKey: Buffer.from(`~${randomUUID()}`), rules }, options),
    );
    const time = Number(row?.families?.[0]?.columns?.[0]?.cells?.[0]?.timestampMicros) / 1000;
    this.#clockOffsetMs = time - performance.now();
    return time;
  }

  /** Rows expire by Bigtable's time as last read, so that a jump of this server's clock hides none. */
  get #time(): number {
    return Math.floor(performance.now() + this.#clockOffsetMs);
  }

  async #call<Result>(
    request: (client: BigtableClient, options: CallOptions) => Promise<Result>,
    waitsMs = RETRY_WAITS_MS,
  ): Promise<Result> {
    try {
      this.#usage.requests++;
      // The client's own retries would take seconds.
      const noRetries = { retry: null, retryRequestOptions: { retries: 0, noResponseRetries: 0 } };
      return await this.#clients.use((client) => request(client, { timeout: this.#timeoutMs, ...noRetries }));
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

function rowsOf(cells: Cell[]): [flatKey: string, value: string][] {
  return cells.filter((cell) => !isMarker(cell)).map(({ rowKey, value }) => [rowKey, value.toString()]);
}
