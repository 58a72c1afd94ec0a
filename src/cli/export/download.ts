import { UserError } from "../../core/errors.ts";
import {
  EXPORT_FORMAT,
  type ExportHeader as Header,
  type ExportTrailer as Trailer,
} from "../../engine/engine.ts";
import { linesIn, openCall, type Remote } from "../remote.ts";
import { printable } from "../terminal.ts";

/** The records come in batches, and no batch is empty. */
export type Lines = AsyncIterable<string[]> | string[][];

export interface Download {
  header: Header;
  /** Each line is one record's JSON. The iteration throws unless the server has sent every record. */
  lines: Lines;
  rows(): number;
  close(): void;
}

export async function openDownload(remote: Remote, path: string, body?: object): Promise<Download> {
  const response = await openCall(remote, path, { method: "POST", body: JSON.stringify(body) });
  const received = linesIn(response, cutOff);
  const [first = "", ...held]: string[] = (await received.next()).value ?? [];
  if (!first.startsWith(`{"backstitchExport":${EXPORT_FORMAT},`)) {
    response.destroy();
    throw new UserError(
      `${remote.url} did not answer with an export that this version of Backstitch can read.`,
    );
  }

  let rows = 0;
  async function* records(): AsyncGenerator<string[]> {
    for await (const some of received) {
      // Any line may turn out to be the trailer, so the latest is held back.
      const ready = held.concat(some);
      held.splice(0, held.length, ready.pop() as string);
      rows += ready.length;
      if (ready.length > 0) yield ready;
    }
    const last = held.pop();
    rows += held.length;
    if (last?.startsWith('{"problem":')) throw new UserError(printable(JSON.parse(last).problem));
    if (last !== JSON.stringify({ rows } satisfies Trailer)) throw cutOff();
    if (held.length > 0) yield held;
  }
  return { header: JSON.parse(first), lines: records(), rows: () => rows, close: () => response.destroy() };
}

function cutOff(): UserError {
  return new UserError(
    "The export was cut off before its end: the server stopped, its store failed, or the connection broke. Run it again.",
  );
}
