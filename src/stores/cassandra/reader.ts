import { compareText, laterText } from "../../core/json.ts";
import type { PartitionRow, Range, Row, RowKey, Scan, Table } from "../../core/store.ts";
import { groupBy, groupsOf, mapAtMost } from "../../util/groups.ts";
import { countRead } from "../network.ts";
import { endOf, HOME, isSplit, segmentsOf } from "./segments.ts";
import type { Session, Statement } from "./session.ts";
import { keyAfter, mayBeTombstones, partitionPages, TOKEN, tablePages } from "./tombstones.ts";

const PARALLEL_QUERIES = 64;
const PARTITIONS_PER_QUERY = 24;
/** Cassandra pages by rows, not bytes, so pages are short where rows can be large. */
const PAGE_ROWS = 128;
const SMALL_ROWS_PER_PAGE = 5000;

/** The conditions on `key` that limit a query to a range. */
export function within({ after, before }: Range): Statement {
  return {
    query: `${after ? " AND key > ?" : ""}${before === undefined ? "" : " AND key < ?"}`,
    params: [after || undefined, before].filter((bound) => bound !== undefined),
  };
}

export class Reader {
  readonly #session: Session;

  constructor(session: Session) {
    this.#session = session;
  }

  async get(keys: RowKey[]): Promise<(string | undefined)[]> {
    const values = new Map<RowKey, string | undefined>();
    // One query can ask for many rows that differ in just one column of the partition key.
    const askedTogether = groupBy(keys, (row) => {
      if (isSplit(row.table)) return row;
      return `${row.table} ${row.table === "seen" ? row.partition : row.key}`;
    });
    const groups = [...askedTogether.values()].flatMap((group) => groupsOf(group, PARTITIONS_PER_QUERY));
    await mapAtMost(groups, PARALLEL_QUERIES, async (group) => {
      const { table, key } = group[0] as RowKey;
      const rest = table === "seen" ? { query: "", params: [] } : { query: " AND key = ?", params: [key] };
      const partitions = [...new Set(group.map(({ partition }) => partition))];
      const rows = await this.#select(table, partitions, [...new Set(group.flatMap(segmentsOf))], rest);
      for (const asked of group)
        values.set(
          asked,
          rows.find((row) => row.key === asked.key && row.partition === asked.partition)?.value,
        );
    });
    return keys.map((key) => values.get(key));
  }

  scan(scans: Scan[]): Promise<Row[][]> {
    return mapAtMost(scans, PARALLEL_QUERIES, (scan) =>
      isSplit(scan.table) ? this.#scanSplit(scan) : this.#scanSegments(scan, [HOME]),
    );
  }

  async *walk(table: Table): AsyncGenerator<PartitionRow[]> {
    const selecting = (columns: string): string =>
      `SELECT ${TOKEN} AS position, ${columns} FROM "${this.#session.keyspace}".${table}`;
    if (!isSplit(table)) {
      const head = selecting("part AS partition, key, value");
      for await (const page of tablePages(this.#session, { head, tail: "", pageRows: pageRowsOf(table) })) {
        const rows = page.map(({ partition, key, value }) => ({ partition, key, value }));
        countRead(this.#session.usage, rows);
        if (rows.length > 0) yield rows;
      }
      return;
    }
    const firstOfEach = {
      head: selecting("part, segment, key"),
      tail: " PER PARTITION LIMIT 1",
      pageRows: PARALLEL_QUERIES,
    };
    let latest: string | undefined;
    for await (const page of tablePages(this.#session, firstOfEach)) {
      const scans: Scan[] = [];
      for (const { part, segment } of page) {
        // A partition that is read in pieces gives the first row of each.
        if (segment !== HOME || part === latest) continue;
        latest = part;
        scans.push({ table, partition: part, limit: PAGE_ROWS });
      }
      for (const [index, firstRows] of (await this.scan(scans)).entries()) {
        const scan = scans[index] as Scan;
        for (let rows = firstRows; rows.length > 0; ) {
          yield rows.map((row) => ({ partition: scan.partition, ...row }));
          const after = rows[PAGE_ROWS - 1]?.key;
          rows = after === undefined ? [] : await this.#scanSplit({ ...scan, after });
        }
      }
    }
  }

  async segmentsHolding(row: RowKey): Promise<string[]> {
    const query = `SELECT segment FROM "${this.#session.keyspace}".${row.table} WHERE part = ? AND segment IN ? AND key = ?`;
    const { rows } = await this.#session.execute({
      query,
      params: [row.partition, segmentsOf(row), row.key],
    });
    return rows.map(({ segment }) => segment);
  }

  /** The segments of a split partition whose names are in the range. */
  async listed(range: Range, limit: number): Promise<string[]> {
    return (await this.#scanSegments({ ...range, limit }, [HOME])).map(({ key }) => key);
  }

  /**
   * The names of the segments that can hold `after` follow from that key. So those segments are read at once, while
   * the names of the later ones are looked up.
   */
  async #scanSplit(scan: Scan): Promise<Row[]> {
    const { table, after, before, limit } = scan;
    const first = after ? segmentsOf({ table, key: after }) : [];
    const finest = first.at(-1);
    const hasNoOthers = finest !== after && before?.startsWith(finest ?? "") && first.length > 0;
    let [rows, later]: [Row[], string[]] = await Promise.all([
      first.length > 0 ? this.#scanSegments(scan, first) : [],
      hasNoOthers ? [] : this.listed(scan, PARTITIONS_PER_QUERY),
    ]);
    // No key sorts before its segment's name, so a segment whose name is past the end of a full page adds nothing.
    const mayAdd = (segment: string): boolean => rows.length < limit || segment <= (rows.at(-1) as Row).key;
    while (later.some(mayAdd)) {
      rows = firstRows(rows.concat(await this.#scanSegments(scan, later.filter(mayAdd))), limit);
      const last = later[PARTITIONS_PER_QUERY - 1];
      later =
        last !== undefined && mayAdd(last)
          ? await this.listed({ ...scan, after: last }, PARTITIONS_PER_QUERY)
          : [];
    }
    return rows;
  }

  async #scanSegments(scan: Scan, segments: string[]): Promise<Row[]> {
    const { query, params } = within(scan);
    const rest = { query: `${query} PER PARTITION LIMIT ?`, params: [...params, scan.limit] };
    const found: Row[] = await this.#select(scan.table, [scan.partition], segments, rest).catch((error) => {
      if (!mayBeTombstones(error)) throw error;
      return this.#scanPastTombstones(scan, segments);
    });
    const rows = found.map(({ key, value }) => ({ key, value }));
    return segments.length > 1 ? firstRows(rows, scan.limit) : rows;
  }

  /** Up to the scan's limit of rows from each segment. */
  async #scanPastTombstones(
    { table, partition, after, before, limit }: Scan,
    segments: string[],
  ): Promise<Row[]> {
    const head = `SELECT key, value FROM "${this.#session.keyspace}".${table}`;
    const selection = { head, tail: "", pageRows: Math.min(limit, pageRowsOf(table)) };
    const found: Row[] = [];
    for (const segment of segments) {
      // Keeping to the segment's own keys saves a failed read for each character of its name.
      const ends = [before, endOf(segment)].filter((end) => end !== undefined).sort(compareText);
      const keys = { from: laterText(after ? keyAfter(after) : "", segment), before: ends[0] };
      const where = { query: "part = ? AND segment = ?", params: [partition, segment] };
      const rows: Row[] = [];
      for await (const page of partitionPages(this.#session, selection, where, keys))
        if (rows.push(...page.map(({ key, value }) => ({ key, value }))) >= limit) break;
      for (const row of rows.slice(0, limit)) found.push(row);
    }
    countRead(this.#session.usage, found);
    return found;
  }

  async #select(
    table: Table,
    partitions: string[],
    segments: string[],
    rest: Statement,
  ): Promise<PartitionRow[]> {
    // With one value each, the driver can send the query straight to a node that holds them.
    const operator = (values: string[]): string => (values.length > 1 ? "IN" : "=");
    const columns = partitions.length > 1 ? "part, key, value" : "key, value";
    const where = `part ${operator(partitions)} ? AND segment ${operator(segments)} ?${rest.query}`;
    const statement = {
      query: `SELECT ${columns} FROM "${this.#session.keyspace}".${table} WHERE ${where}`,
      params: [
        ...[partitions, segments].map((values) => (values.length > 1 ? values : values[0])),
        ...rest.params,
      ],
    };
    const rows: PartitionRow[] = [];
    for await (const page of this.#session.pages(statement, pageRowsOf(table))) {
      for (const { part = partitions[0], key, value } of page) rows.push({ partition: part, key, value });
    }
    countRead(this.#session.usage, rows);
    return rows;
  }
}

function pageRowsOf(table: Table): number {
  return ["links", "seen", "meta", "members", "timers", "failures"].includes(table)
    ? SMALL_ROWS_PER_PAGE
    : PAGE_ROWS;
}

function firstRows(rows: Row[], limit: number): Row[] {
  return rows.sort((a, b) => compareText(a.key, b.key)).slice(0, limit);
}
