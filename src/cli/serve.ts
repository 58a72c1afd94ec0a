import { mkdirSync } from "node:fs";
import { setFlagsFromString } from "node:v8";
import { pino } from "pino";
import type { Config } from "../core/config/config.ts";
import { openEngine } from "../engine/engine.ts";
import { startServer } from "../server/server.ts";
import { EmbeddedStore } from "../stores/embedded.ts";
import { loadConfig } from "./config-file.ts";
import {
  DEFAULT_DATA_FOLDER,
  findSecretKey,
  keyFromEnvironment,
  makeSecretKey,
  secretKeyFile,
  storeFolder,
} from "./data-folder.ts";
import { commandLine } from "./terminal.ts";

export interface Placement {
  data: string;
  host: string;
  port: number;
}

export async function serve(options: Placement & { config?: string }): Promise<void> {
  const { config, file } = loadConfig(options.config);
  await runServer(config, options, async (url) => {
    const { data } = options;
    const event = '{"userId":"42","event":"Order Completed","properties":{"total":20}}';
    const key = config.sources ? " -u WRITE_KEY:" : "";
    console.log(`listening on ${url}`);
    console.error(`
  configuration  ${file ?? `none; to write one, run: ${commandLine("init")}`}
  data           ${data}
  secret key     ${keyFromEnvironment() ? "BACKSTITCH_SECRET_KEY" : secretKeyFile(data)}

Point an SDK at that address, or try:
  curl${key} ${url}/v1/track -d '${event}'
  ${profileCommand("user_id:42", url, data)}
`);
  });
}

/** Serves until SIGTERM or SIGINT, then drains. `whileServing` is told of the signal too. */
export async function runServer(
  config: Config,
  { data, host, port }: Placement,
  whileServing: (url: string, stopping: AbortSignal) => Promise<void>,
): Promise<void> {
  // The live heap is small, so by default V8 collects all of it every few seconds, and reads wait for that.
  setFlagsFromString("--heap-growing-percent=300");
  mkdirSync(data, { recursive: true, mode: 0o700 });
  mkdirSync(storeFolder(data), { recursive: true, mode: 0o700 });
  const store = await EmbeddedStore.open(storeFolder(data));
  try {
    const secretKey = findSecretKey(data) ?? makeSecretKey(data);
    const engine = await openEngine(store, config, Date.now);
    const server = await startServer(engine, { host, port, secretKey, log: pino(process.stderr) });
    const stopping = new AbortController();
    const stopped = new Promise((resolve) => stopping.signal.addEventListener("abort", resolve));
    // Not `once`: npm passes on a Ctrl-C that the terminal has delivered already.
    for (const signal of ["SIGTERM", "SIGINT"]) process.on(signal, () => stopping.abort());
    // A log on a full disk, or a closed pipe, must not end the server.
    for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});
    await Promise.all([whileServing(server.url, stopping.signal), stopped]).finally(server.stop);
  } finally {
    await store.close();
  }
}

export function profileCommand(ref: string, url: string, data: string): string {
  const urlOption = url === "http://127.0.0.1:8080" ? [] : ["--url", url];
  const dataOption = data === DEFAULT_DATA_FOLDER || keyFromEnvironment() ? [] : ["--data", data];
  return commandLine("profile", ref, ...urlOption, ...dataOption);
}
