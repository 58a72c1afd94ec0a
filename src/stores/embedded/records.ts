import { crc32 } from "node:zlib";
import type { Mutation, Table } from "../../core/store.ts";
import { flatKey, tableOfLetter } from "../flat-keys.ts";
import type { Entry } from "./entries.ts";

// The format of the commit log. Every number takes four bytes, and every length is in bytes.
// - A record is one commit: the length of its changes, their checksum, and the changes.
// - A change is three numbers, the row's flat key, and the value. The numbers say where the row's own key begins,
//   where the value begins, and where the change ends, each counted from the start of the change. For a deletion, the
//   last is 0.

const RECORD_HEADER_BYTES = 8;
const CHANGE_HEADER_BYTES = 12;
/** In UTF-8, a UTF-16 code unit takes at most this much. */
const MAX_BYTES_PER_CHARACTER = 3;

/**
 * A copy of one commit log in memory. A change is known by its position in it. Rows wait here as bytes, since the
 * garbage collector would copy and trace them again and again if they were strings.
 */
export class Records {
  /** The length of the accepted records. */
  length = 0;
  #bytes: Buffer;

  /** `bytes` is free room, or else the contents of a file whose records have yet to be accepted. */
  constructor(bytes: Buffer) {
    this.#bytes = bytes;
  }

  /** Puts a record after the accepted ones, in place of any that was there, and returns its bytes. */
  stage(mutations: Mutation[]): Buffer {
    const start = this.length;
    let end = start + RECORD_HEADER_BYTES;
    for (const mutation of mutations) end = this.#writeChange(mutation, end);
    const changes = this.#bytes.subarray(start + RECORD_HEADER_BYTES, end);
    this.#bytes.writeUInt32LE(changes.length, start);
    this.#bytes.writeUInt32LE(crc32(changes), start + 4);
    return this.#bytes.subarray(start, end);
  }

  /** Accepts the next record, and returns the positions of its changes. */
  accept(): number[] {
    const positions: number[] = [];
    const end = this.#endOfRecord(this.length);
    for (
      let at = this.length + RECORD_HEADER_BYTES;
      at < end;
      at += this.#number(at + 8) || this.#number(at + 4)
    )
      positions.push(at);
    this.length = end;
    return positions;
  }

  /** Whether a whole record follows the accepted ones. A crash may have torn the last record of a file. */
  hasNext(): boolean {
    return this.#isWhole(this.length);
  }

  /** Whether a whole record follows the next one. If the next is not whole, then no crash can be the cause. */
  hasOneAfterNext(): boolean {
    return this.#isWhole(this.#endOfRecord(this.length));
  }

  tableAt(at: number): Table {
    return tableOfLetter(String.fromCharCode(this.#bytes[at + CHANGE_HEADER_BYTES] as number));
  }

  partitionAt(at: number): string {
    return this.#bytes.toString("latin1", at + CHANGE_HEADER_BYTES + 1, at + this.#number(at) - 1);
  }

  entryAt(at: number): Entry {
    const key = this.#bytes.toString(undefined, at + this.#number(at), at + this.#number(at + 4));
    return { key, value: this.valueAt(at) };
  }

  valueAt(at: number): string | undefined {
    const end = this.#number(at + 8);
    return end === 0 ? undefined : this.#bytes.toString(undefined, at + this.#number(at + 4), at + end);
  }

  /** Orders two changes by their keys. */
  compare(at: number, other: number): number {
    return this.#compareKey(at, this.#bytes, other + this.#number(other), other + this.#number(other + 4));
  }

  compareWithKey(at: number, key: Buffer): number {
    return this.#compareKey(at, key, 0, key.length);
  }

  /** Keys are short, so a loop is several times quicker than a call of `Buffer.compare`. */
  #compareKey(at: number, other: Buffer, otherStart: number, otherEnd: number): number {
    const bytes = this.#bytes;
    const start = at + this.#number(at);
    const length = at + this.#number(at + 4) - start;
    const otherLength = otherEnd - otherStart;
    for (let index = 0; index < length && index < otherLength; index++) {
      const difference = (bytes[start + index] as number) - (other[otherStart + index] as number);
      if (difference !== 0) return difference;
    }
    return length - otherLength;
  }

  /** Returns where the change ends. */
  #writeChange(mutation: Mutation, at: number): number {
    const { partition, value } = mutation;
    const flat = flatKey(mutation);
    const room = at + CHANGE_HEADER_BYTES + MAX_BYTES_PER_CHARACTER * (flat.length + (value?.length ?? 0));
    if (room > this.#bytes.length) this.#bytes = grown(this.#bytes.subarray(0, at), 2 * room);
    const bytes = this.#bytes;
    const valueStart = CHANGE_HEADER_BYTES + bytes.write(flat, at + CHANGE_HEADER_BYTES);
    const end = value === undefined ? 0 : valueStart + bytes.write(value, at + valueStart);
    // The table's letter comes before the partition's name, and a separator after it.
    bytes.writeUInt32LE(CHANGE_HEADER_BYTES + partition.length + 2, at);
    bytes.writeUInt32LE(valueStart, at + 4);
    bytes.writeUInt32LE(end, at + 8);
    return at + (end || valueStart);
  }

  #isWhole(start: number): boolean {
    const end = this.#endOfRecord(start);
    if (end > this.#bytes.length) return false;
    const changes = this.#bytes.subarray(start + RECORD_HEADER_BYTES, end);
    // A power cut can leave zeros at the end of a file, and those would pass for empty records.
    return changes.length > 0 && crc32(changes) === this.#number(start + 4);
  }

  #endOfRecord(start: number): number {
    const changesStart = start + RECORD_HEADER_BYTES;
    return changesStart > this.#bytes.length ? Infinity : changesStart + this.#number(start);
  }

  #number(at: number): number {
    return this.#bytes.readUInt32LE(at);
  }
}

function grown(bytes: Buffer, size: number): Buffer {
  const larger = Buffer.allocUnsafeSlow(size);
  bytes.copy(larger);
  return larger;
}
