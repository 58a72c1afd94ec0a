import cassandra from "cassandra-driver";
import type { Session, Statement } from "./session.ts";

// Cassandra keeps a tombstone for each deleted row, for ten days by default, and fails a read that passes 100,000 of
// them before its page is full. No limit on rows prevents that. So a range whose read fails is cut into smaller
// ranges, and those are read in order.

type Row = cassandra.types.Row;

/** Keys from `from` on, and below `before`. */
export interface Keys {
  from: string;
  before: string | undefined;
}

/** A query for rows with their `key`, in two parts, so that conditions can go between. */
export interface Selection {
  /** `SELECT … FROM …` */
  head: string;
  tail: string;
  pageRows: number;
}

const PIECES = 16;
const [FIRST_PRINTABLE, FIRST_NON_ASCII] = [0x20, 0x80];
const [FIRST_SURROGATE, SURROGATES] = [0xd800, 0x800];
const CHARACTERS = 0x110000 - SURROGATES;
/** The tokens of Cassandra's default partitioner. */
const [FIRST_TOKEN, LAST_TOKEN] = [-(2n ** 63n) + 1n, 2n ** 63n - 1n];
export const TOKEN = "token(part, segment)";

/**
 * Cassandra does not tell the driver why a read failed. If tombstones are not the cause, the smallest range fails
 * too, and that error is thrown.
 */
export function mayBeTombstones(error: unknown): boolean {
  const { cause } = error as { cause?: { code?: number } };
  return cause?.code === cassandra.types.responseErrorCodes.readFailure;
}

export function keyAfter(key: string): string {
  return `${key}\0`;
}

/** The rows of one partition. `partition` is the condition that selects it. */
export async function* partitionPages(
  session: Session,
  selection: Selection,
  partition: Statement,
  { from, before }: Keys,
): AsyncGenerator<Row[]> {
  const { head, tail, pageRows } = selection;
  const statement = {
    query: `${head} WHERE ${partition.query} AND key >= ?${before === undefined ? "" : " AND key < ?"}${tail}`,
    params: [...partition.params, from, ...(before === undefined ? [] : [before])],
  };
  let unread = from;
  try {
    for await (const page of session.pages(statement, pageRows)) {
      yield page;
      if (page.length > 0) unread = keyAfter(page.at(-1)?.key);
    }
  } catch (error) {
    const cuts = mayBeTombstones(error) ? cutsIn({ from: unread, before }) : [];
    if (cuts.length === 0) throw error;
    for (const [index, start] of [unread, ...cuts].entries())
      yield* partitionPages(session, selection, partition, { from: start, before: cuts[index] ?? before });
  }
}

/** The rows of a table, or of its partitions with these tokens. The selection must have `TOKEN` as `position`. */
export async function* tablePages(
  session: Session,
  selection: Selection,
  tokens?: [first: bigint, last: bigint],
): AsyncGenerator<Row[]> {
  const { head, tail, pageRows } = selection;
  const statement = {
    query: `${head}${tokens ? ` WHERE ${TOKEN} >= ? AND ${TOKEN} <= ?` : ""}${tail}`,
    params: tokens?.map(String) ?? [],
  };
  let latest: Row | undefined;
  try {
    for await (const page of session.pages(statement, pageRows)) {
      yield page;
      latest = page.at(-1) ?? latest;
    }
    return;
  } catch (error) {
    if (!mayBeTombstones(error)) throw error;
  }

  const restOf = (token: bigint, from: string): AsyncGenerator<Row[]> =>
    partitionPages(
      session,
      { ...selection, tail: `${tail} ALLOW FILTERING` },
      { query: `${TOKEN} = ?`, params: [String(token)] },
      { from, before: undefined },
    );
  let [first, last] = tokens ?? [FIRST_TOKEN, LAST_TOKEN];
  if (latest) {
    first = BigInt(String(latest.position));
    yield* restOf(first++, keyAfter(latest.key));
  }
  if (first === last) return yield* restOf(first, "");
  const width = (last - first) / BigInt(PIECES) + 1n;
  for (; first <= last; first += width)
    yield* tablePages(session, selection, [first, first + width > last ? last : first + width - 1n]);
}

/**
 * Keys that divide a range, in order, at the first character in which its keys can differ. Each ASCII character gets a
 * piece, since an empty piece is quick to read and a failure is slow. There are none if the range holds only one key.
 */
export function cutsIn({ from, before }: Keys): string[] {
  if (before !== undefined && Buffer.compare(Buffer.from(from), Buffer.from(before)) >= 0) return [];
  const low = [...from];
  let high = before === undefined ? undefined : [...before];
  for (let place = 0; ; place++) {
    if (high && low[place] === high[place]) continue;
    const first = place < low.length ? rankOf(low[place] as string) + 1 : 0;
    const isBoundLonger = high !== undefined && high.length > place + 1;
    const last = (high ? rankOf(high[place] as string) : CHARACTERS) - (isBoundLonger ? 0 : 1);
    if (first <= last)
      return ranksAmong(first, last).map((rank) => low.slice(0, place).join("") + characterAt(rank));
    if (place === low.length) return [];
    // All the keys have this character of `from`, and whatever follows it is below `before`.
    high = undefined;
  }
}

function ranksAmong(first: number, last: number): number[] {
  const isAscii = first <= FIRST_NON_ASCII;
  const start = last >= FIRST_PRINTABLE ? Math.max(first, FIRST_PRINTABLE) : first;
  const count = (isAscii ? Math.min(last, FIRST_NON_ASCII) : last) - start + 1;
  const step = isAscii ? 1 : Math.ceil(count / PIECES);
  return Array.from({ length: Math.ceil(count / step) }, (_, index) => start + index * step);
}

/** A character's place in the order of keys. Surrogates have none, since keys are well-formed text. */
function rankOf(character: string): number {
  const point = character.codePointAt(0) as number;
  return point < FIRST_SURROGATE ? point : point - SURROGATES;
}

function characterAt(rank: number): string {
  return String.fromCodePoint(rank < FIRST_SURROGATE ? rank : rank + SURROGATES);
}
