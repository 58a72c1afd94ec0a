import { createReadStream, createWriteStream, mkdtempSync, rmSync, statSync } from "node:fs";
import { open } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { createGunzip } from "node:zlib";
import { messageOf, UserError } from "../../core/errors.ts";
import { printable } from "../terminal.ts";

const GZIP_MAGIC = 0x1f8b;
const CHUNK_BYTES = 64 * 2 ** 10;

/** A file, gzipped or not, that can be read many times. */
export class Input {
  /** The file's name as the user gave it, made safe to print. */
  readonly name: string;
  /** How far the current pass over the file has come, from 0 to 1. */
  shareRead = 0;
  readonly #path: string;
  readonly #encoding: string;

  private constructor(name: string, path: string, encoding: string) {
    this.name = printable(name);
    this.#path = path;
    this.#encoding = encoding;
  }

  /** `-` is standard input. */
  static async open(name: string, encoding: string): Promise<Input> {
    if (name === "-") return new Input("standard input", await spool(process.stdin), encoding);
    const stats = statSync(name, { throwIfNoEntry: false });
    if (!stats) throw new UserError(`There is no file ${printable(name)}.`);
    if (stats.isDirectory()) throw new UserError(`${printable(name)} is a folder. Name the files in it.`);
    return new Input(name, stats.isFile() ? name : await spool(createReadStream(name)), encoding);
  }

  /** The file's text in chunks, without its byte-order mark. */
  async *text(): AsyncGenerator<string> {
    const file = await open(this.#path);
    const { size } = await file.stat();
    const { buffer } = await file.read(Buffer.alloc(2), 0, 2, 0);
    const stored = file.createReadStream({ start: 0, highWaterMark: CHUNK_BYTES });
    const bytes: Readable =
      buffer.readUInt16BE() === GZIP_MAGIC ? stored.pipe(createGunzip({ chunkSize: CHUNK_BYTES })) : stored;
    stored.on("error", (error) => bytes.destroy(error));
    const decoder = new TextDecoder(this.#encoding, { fatal: true });
    try {
      for await (const chunk of bytes) {
        this.shareRead = stored.bytesRead / size;
        yield decoder.decode(chunk, { stream: true });
      }
      yield decoder.decode();
    } catch (error) {
      throw this.#explain(error as NodeJS.ErrnoException);
    } finally {
      stored.destroy();
    }
  }

  #explain(error: NodeJS.ErrnoException): Error {
    if (error.code === "ERR_ENCODING_INVALID_ENCODED_DATA")
      return new UserError(
        `${this.name} is not ${this.#encoding.toUpperCase()} text. Name its encoding, such as --encoding windows-1252 or --encoding utf-16le.`,
      );
    if (error.code?.startsWith("Z_"))
      return new UserError(`${this.name} is a gzip file that is cut off or damaged: ${messageOf(error)}.`);
    return error;
  }
}

/** A pipe can be read only once, so it is copied to a file that goes when the program ends. */
async function spool(pipe: Readable): Promise<string> {
  const folder = mkdtempSync(join(tmpdir(), "backstitch-import-"));
  process.once("exit", () => rmSync(folder, { recursive: true, force: true }));
  const path = join(folder, "input");
  await pipeline(pipe, createWriteStream(path));
  return path;
}
