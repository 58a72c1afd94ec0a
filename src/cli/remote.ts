import { type IncomingMessage, request as plainRequest } from "node:http";
import { request as secureRequest } from "node:https";
import { json } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import { type Command, Option } from "commander";
import { messageOf, UserError } from "../core/errors.ts";
import { field, isObject, type Json } from "../core/json.ts";
import { DEFAULT_DATA_FOLDER, findSecretKey, secretKeyFile } from "./data-folder.ts";
import { printable } from "./terminal.ts";

export const DEFAULT_PORT = 8080;

const BUSY_STATUSES = [429, 503];
const BUSY_WAIT_MS = 1000;
const BUSY_ATTEMPTS = 30;

/** Where a command finds a running server, and its key. */
export interface Remote {
  url: string;
  data: string;
}

export interface Call {
  method?: "GET" | "POST";
  body?: string | Buffer | undefined;
  accept?: string;
}

export function withRemoteOptions(command: Command): Command {
  return command
    .addOption(
      new Option("--url <url>", "the server")
        .env("BACKSTITCH_URL")
        .default(`http://127.0.0.1:${DEFAULT_PORT}`),
    )
    .addOption(dataOption());
}

export function dataOption(): Option {
  return new Option(
    "--data <folder>",
    "where to find the secret key, unless BACKSTITCH_SECRET_KEY is set",
  ).default(DEFAULT_DATA_FOLDER);
}

/**
 * Gives a successful answer as a stream. It retries for a while if the server is busy, so the call must be safe to
 * repeat.
 */
export async function openCall(remote: Remote, path: string, call: Call = {}): Promise<IncomingMessage> {
  for (let attempt = 1; ; attempt++) {
    const response = await send(remote, path, call);
    const { statusCode = 0 } = response;
    if (statusCode >= 200 && statusCode < 300) return response;
    const detail = field((await json(response).catch(() => null)) as Json, "detail");
    if (detail === null) throw notBackstitch(remote, statusCode);
    if (!BUSY_STATUSES.includes(statusCode) || attempt === BUSY_ATTEMPTS)
      throw new UserError(printable(String(detail)));
    await setTimeout(BUSY_WAIT_MS);
  }
}

export async function callApi<Answer>(remote: Remote, path: string, call?: Call): Promise<Answer> {
  const response = await openCall(remote, path, call);
  const body = await json(response).catch(() => null);
  if (isObject(body)) return body as Answer;
  if (!response.complete)
    throw new UserError(`The connection to ${remote.url} broke before its answer was whole.`);
  throw notBackstitch(remote, response.statusCode);
}

/** An answer's lines, some at a time. This does not use `readline`, which may also split at U+2028, a character that JSON does not escape. */
export async function* linesIn(response: IncomingMessage, cutOff: () => Error): AsyncGenerator<string[]> {
  let unfinished = "";
  try {
    for await (const text of response.setEncoding("utf8") as AsyncIterable<string>) {
      const pieces = text.split("\n");
      pieces[0] = unfinished + pieces[0];
      unfinished = pieces.pop() as string;
      const lines = pieces.filter(Boolean);
      if (lines.length > 0) yield lines;
    }
  } catch {
    throw cutOff();
  }
}

/** This does not use `fetch`, which gives up on an answer that takes five minutes. */
function send(
  { url, data }: Remote,
  path: string,
  { method = "GET", body, accept = "*/*" }: Call,
): Promise<IncomingMessage> {
  const key = findSecretKey(data);
  if (key === undefined) {
    throw new UserError(
      `There is no secret key in ${secretKeyFile(data)}. Give the server's data folder with --data, or set BACKSTITCH_SECRET_KEY.`,
    );
  }
  const address = url.replace(/\/+$/, "") + path;
  return new Promise<IncomingMessage>((resolve, reject) => {
    const request = address.startsWith("https:") ? secureRequest : plainRequest;
    request(address, { method, headers: { authorization: `Bearer ${key}`, accept } }, resolve)
      .on("error", reject)
      .end(body);
  }).catch((error) => {
    throw new UserError(
      `Cannot reach ${url} (${messageOf(error) || error.code}). Start the server, or give its address with --url.`,
    );
  });
}

function notBackstitch({ url }: Remote, status: number | undefined): UserError {
  return new UserError(`${url} answered ${status}, and does not look like Backstitch.`);
}
