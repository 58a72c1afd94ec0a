import type { ConnectionOptions } from "node:tls";
import type { CassandraSettings } from "../../core/config/store-settings.ts";
import type {
  Mutation,
  PartitionRow,
  Range,
  Row,
  RowKey,
  Scan,
  Sharing,
  Store,
  Table,
} from "../../core/store.ts";
import { countWritten, digestOf } from "../network.ts";
import { Reader } from "./reader.ts";
import { HOME } from "./segments.ts";
import { Session, type Statement } from "./session.ts";
import { setUp } from "./set-up.ts";
import { Writer } from "./writer.ts";

const COMPARE_ATTEMPTS = 3;

/** Keeps each of the store's tables in a Cassandra table, which is read and written at quorum. */
export class CassandraStore implements Store {
  readonly sharing: Sharing;
  readonly #session: Session;
  readonly #reader: Reader;
  readonly #writer: Writer;

  private constructor(session: Session, { consistency, datacenter }: CassandraSettings) {
    this.#session = session;
    this.#reader = new Reader(session);
    this.#writer = new Writer(session, this.#reader);
    this.sharing = {
      usage: session.usage,
      place: consistency === "local_quorum" ? datacenter : "",
      now: () => session.time(),
    };
  }

  /** `warn` is called for each setting that Backstitch's guarantees depend on and that could not be checked. */
  static async open(
    settings: CassandraSettings,
    tls: ConnectionOptions | undefined,
    warn: (message: string) => void,
  ): Promise<CassandraStore> {
    const session = await Session.open(settings, tls);
    try {
      for (const doubt of await setUp(session, settings)) warn(doubt);
    } catch (error) {
      await session.client.shutdown();
      throw error;
    }
    return new CassandraStore(session, settings);
  }

  write(mutations: Mutation[]): Promise<void> {
    return this.#writer.write(mutations);
  }

  get(keys: RowKey[]): Promise<(string | undefined)[]> {
    return this.#reader.get(keys);
  }

  scan(scans: Scan[]): Promise<Row[][]> {
    return this.#reader.scan(scans);
  }

  deleteRange(range: Range): Promise<void> {
    return this.#writer.deleteRange(range);
  }

  walk(table: Table): AsyncIterable<PartitionRow[]> {
    return this.#reader.walk(table);
  }

  async compareAndSet(
    key: RowKey,
    expected: string | undefined,
    value: string | undefined,
  ): Promise<boolean> {
    const [before, after] = [expected, value].map((text) => (text === undefined ? null : digestOf(text)));
    const name = `"${this.#session.keyspace}".${key.table}`;
    const where: Statement = {
      query: "WHERE part = ? AND segment = ? AND key = ?",
      params: [key.partition, HOME, key.key],
    };
    const change: Statement =
      value === undefined
        ? { query: `DELETE FROM ${name}`, params: [] }
        : { query: `UPDATE ${name} SET value = ?, digest = ?`, params: [value, after] };
    const statement = {
      query: `${change.query} ${where.query} IF digest = ?`,
      params: [...change.params, ...where.params, before],
    };
    countWritten(this.#session.usage, [{ ...key, value }]);

    for (let attempt = 1; ; attempt++) {
      try {
        return (await this.#session.execute(statement, { isIdempotent: false })).wasApplied();
      } catch (error) {
        // The failed statement may still have applied, so the row is read. If it holds neither the old value nor the
        // new one, the outcome is unknown and the error stands.
        const select = { ...where, query: `SELECT digest FROM ${name} ${where.query}` };
        const now =
          (await this.#session.execute(select, { consistency: this.#session.serial })).first()?.digest ??
          null;
        if (now === after) return true;
        if (now !== before || attempt === COMPARE_ATTEMPTS) throw error;
      }
    }
  }

  close(): Promise<void> {
    return this.#session.client.shutdown();
  }
}
