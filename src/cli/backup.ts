import {
  createReadStream,
  createWriteStream,
  existsSync,
  openSync,
  renameSync,
  rmSync,
  statSync,
} from "node:fs";
import { createInterface } from "node:readline";
import { pipeline } from "node:stream/promises";
import { createGunzip, createGzip } from "node:zlib";
import type { Answers } from "../api/answers.ts";
import { messageOf, UserError } from "../core/errors.ts";
import type { BackupHeader as Header, BackupTrailer as Trailer } from "../engine/engine.ts";
import { callApi, openCall, type Remote } from "./remote.ts";
import { count } from "./terminal.ts";

const REQUEST_CHARACTERS = 512 * 2 ** 10;

export async function backup(file: string, remote: Remote): Promise<void> {
  if (existsSync(file)) throw new UserError(`${file} exists already, and was left as it is.`);
  const response = await openCall(remote, "/api/backup", { method: "POST" });
  // The file gets its final name only after it has been verified.
  const draft = `${file}.partial`;
  try {
    // A stream that opened the file by itself could create it after an early failure had been cleared up.
    const output = createWriteStream(draft, { fd: openSync(draft, "w", 0o600), flush: true });
    await pipeline(response, createGzip({ level: 3 }), output);
    const { rows, isBehind } = await verify(draft);
    renameSync(draft, file);
    console.log(`Wrote ${file}: ${count(rows)} rows.`);
    if (isBehind)
      console.error(
        "The background has stopped, so the backup lacks any webhooks that it had yet to make for the latest events. " +
          "Back up again once the backlog is falling.",
      );
  } catch (error) {
    rmSync(draft, { force: true });
    throw new UserError(`The backup failed, and nothing was kept: ${messageOf(error)}`);
  }
}

export async function restore(file: string, remote: Remote): Promise<void> {
  if (statSync(file, { throwIfNoEntry: false })?.isDirectory())
    throw new UserError(`${file} is a folder. Name the file that "backstitch backup" wrote.`);
  const { header } = await verify(file);
  const post = <Answer>(path: string, body = ""): Promise<Answer> =>
    callApi(remote, `/api/restores${path}`, { method: "POST", body });
  const { isRefiling } = await post<Answers["RestoreStart"]>("", JSON.stringify(header));
  const goOn = <Answer>(step: string, body?: string): Promise<Answer> =>
    post<Answer>(`/${encodeURIComponent(header.id)}/${step}`, body).catch((error) => {
      throw new UserError(`The restore is unfinished; run the same command again. ${messageOf(error)}`);
    });
  const total: Answers["RestoredRows"] = { events: 0, skipped: 0 };
  const rows: string[] = [];
  let characters = 0;
  const send = async (): Promise<void> => {
    const { events, skipped } = await goOn<Answers["RestoredRows"]>("rows", `[${rows.splice(0).join(",")}]`);
    total.events += events;
    total.skipped += skipped;
    characters = 0;
  };
  for await (const line of linesOf(file)) {
    if (!line.startsWith("[")) continue;
    if (characters + line.length > REQUEST_CHARACTERS) await send();
    characters += line.length;
    rows.push(line);
  }
  await send();
  await goOn("finish");

  console.log(`Restored ${count(total.events)} events from the backup of ${header.startedAt}.`);
  if (isRefiling)
    console.log("They were filed under this server's identity types, which differ from the backup's.");
  if (total.skipped > 0)
    console.log(`${count(total.skipped)} were left out, as they have no identifier here.`);
}

/** Reads the whole file, so that nothing is loaded from one that is cut off or damaged. */
async function verify(file: string): Promise<Trailer & { header: Header }> {
  const ends: string[] = [];
  let rows = 0;
  try {
    for await (const line of linesOf(file)) {
      if (line.startsWith("[")) rows++;
      else if (ends.push(line) > 2) break;
    }
    const [header, trailer] = ends.map((line) => JSON.parse(line)) as [Header?, Trailer?];
    if (header?.backstitchBackup && trailer?.rows === rows && ends.length === 2)
      return { header, ...trailer };
  } catch (error) {
    if ("syscall" in (error as object)) throw error;
  }
  throw new UserError(`${file} is cut off or damaged, or is not a Backstitch backup.`);
}

function linesOf(file: string): AsyncIterable<string> {
  const input = createGunzip();
  createReadStream(file)
    .on("error", (error) => input.destroy(error))
    .pipe(input);
  return createInterface({ input });
}
