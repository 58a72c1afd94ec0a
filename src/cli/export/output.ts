import {
  createWriteStream,
  openSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  type WriteStream,
} from "node:fs";
import { pipeline } from "node:stream/promises";
import { createGzip } from "node:zlib";
import { messageOf, UserError } from "../../core/errors.ts";
import { printable } from "../terminal.ts";

export const GZIP_NAME = /\.gz$/i;

export type Content = AsyncIterable<string | Uint8Array>;

export async function writeOut(content: Content, file: string | undefined): Promise<void> {
  try {
    if (file !== undefined) await writeFile(content, file);
    else
      await pipeline(process.stdout.isTTY ? forTerminal(content) : content, process.stdout, { end: false });
  } catch (error) {
    const { code, syscall } = error as NodeJS.ErrnoException;
    // A reader such as `head` has closed the pipe, which is not a failure.
    if (code === "EPIPE" && file === undefined) return;
    throw syscall ? new UserError(`Cannot write ${file ?? "the export"}: ${messageOf(error)}`) : error;
  }
}

/** The file gets its name only once it is whole, so a failure leaves an earlier one as it was. */
async function writeFile(content: Content, file: string): Promise<void> {
  const writeTo = (stream: WriteStream): Promise<void> =>
    GZIP_NAME.test(file) ? pipeline(content, createGzip(), stream) : pipeline(content, stream);
  const existing = statSync(file, { throwIfNoEntry: false });
  // A pipe or a device must be written to, not replaced.
  if (existing && !existing.isFile()) return writeTo(createWriteStream(file));
  const target = existing ? realpathSync(file) : file;
  const draft = `${target}.${process.pid}.partial`;
  const discard = (): void => rmSync(draft, { force: true });
  for (const signal of ["SIGINT", "SIGTERM"]) {
    process.once(signal, () => {
      discard();
      process.kill(process.pid, signal);
    });
  }
  try {
    await writeTo(createWriteStream("", { fd: openSync(draft, "w", 0o600), flush: true }));
    renameSync(draft, target);
  } finally {
    discard();
  }
}

async function* forTerminal(content: Content): Content {
  for await (const text of content) yield String(text).split("\n").map(printable).join("\n");
}
