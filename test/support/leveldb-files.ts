import { readFileSync } from "node:fs";
import { snappyDecompress } from "@platformatic/wasm-utils";

const FOOTER_BYTES = 48;
const LOG_BLOCK_BYTES = 32_768;
const LOG_HEADER_BYTES = 7;

/** A file's bytes, and all that LevelDB's compression and framing would hide from a search of them. */
export function plainContents(path: string): Buffer[] {
  const bytes = readFileSync(path);
  if (path.endsWith(".ldb")) return [bytes, ...tableContents(bytes)];
  return /\.log$|MANIFEST-\d+$/.test(path) ? [bytes, logContents(bytes)] : [bytes];
}

/** Every key and value, deleted and overwritten ones too. The index quotes keys as well. */
function tableContents(file: Buffer): Buffer[] {
  const blockAt = (handle: Reader): Buffer => {
    const [offset, size] = [handle.varint(), handle.varint()];
    const block = file.subarray(offset, offset + size);
    return file[offset + size] === 0 ? block : Buffer.from(snappyDecompress(block));
  };
  const footer = new Reader(file.subarray(-FOOTER_BYTES));
  // The first handle is of the filters, which hold only hashes.
  blockAt(footer);
  return entriesOf(blockAt(footer)).flatMap(([key, handle]) => [
    key,
    ...entriesOf(blockAt(new Reader(handle))).flat(),
  ]);
}

function entriesOf(block: Buffer): [key: Buffer, value: Buffer][] {
  const restarts = block.readUInt32LE(block.length - 4);
  const reader = new Reader(block.subarray(0, block.length - 4 * (restarts + 1)));
  const entries: [Buffer, Buffer][] = [];
  for (let key = Buffer.alloc(0); !reader.isDone; ) {
    const [shared, unshared, valueBytes] = [reader.varint(), reader.varint(), reader.varint()];
    key = Buffer.concat([key.subarray(0, shared), reader.take(unshared)]);
    entries.push([key, reader.take(valueBytes)]);
  }
  return entries;
}

/** A record is cut at the end of each block, perhaps in the middle of a word. */
function logContents(file: Buffer): Buffer {
  const fragments: Buffer[] = [];
  for (let start = 0; start < file.length; start += LOG_BLOCK_BYTES) {
    const block = file.subarray(start, start + LOG_BLOCK_BYTES);
    for (let at = 0; at + LOG_HEADER_BYTES <= block.length; ) {
      const end = at + LOG_HEADER_BYTES + block.readUInt16LE(at + 4);
      fragments.push(block.subarray(at + LOG_HEADER_BYTES, end));
      at = end;
    }
  }
  return Buffer.concat(fragments);
}

class Reader {
  readonly #bytes: Buffer;
  #at = 0;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
  }

  get isDone() {
    return this.#at >= this.#bytes.length;
  }

  varint() {
    for (let value = 0, scale = 1; ; scale *= 128) {
      const byte = this.#bytes.readUInt8(this.#at++);
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
  }

  take(count: number) {
    this.#at += count;
    return this.#bytes.subarray(this.#at - count, this.#at);
  }
}
