import { existsSync } from "node:fs";
import { isSnowplowClosed, WHY_SNOWPLOW_IS_CLOSED } from "../core/config/senders.ts";
import { UserError } from "../core/errors.ts";
import { loadConfig } from "./config-file.ts";
import { DEFAULT_DATA_FOLDER, keyFromEnvironment, secretKeyFile } from "./data-folder.ts";
import { type Placement, runServer } from "./run-server.ts";
import { commandLine } from "./terminal.ts";

export async function serve(options: Placement & { config?: string }): Promise<void> {
  const { config, file } = loadConfig(options.config);
  const { data, role } = options;
  const isEmbedded = config.store.type === "embedded";
  if (role && isEmbedded) {
    throw new UserError(
      "--role needs a store that servers can share: cassandra or bigtable. The embedded one has one server.",
    );
  }
  await runServer(
    () => loadConfig(file ?? options.config).config,
    options,
    async (url) => {
      const event = '{"userId":"42","event":"Order Completed","properties":{"total":20}}';
      const key = config.sources ? " -u WRITE_KEY:" : "";
      const advice = `Point an SDK at that address, or try:
  curl${key} ${url}/v1/track -d '${event}'
  ${profileCommand("user_id:42", url, data)}`;
      const closed = isSnowplowClosed(config) ? `${WHY_SNOWPLOW_IS_CLOSED}\n` : "";
      console.log(`listening on ${url}`);
      console.error(`
  configuration  ${file ?? `none; to write one, run: ${commandLine("init")}`}
  ${isEmbedded ? `data           ${data}` : `store          ${config.store.type}`}
  secret key     ${placeOfKey(data)}
  console        ${!role || role.includes("api") ? `${url}/` : "on the servers with the api role"}

${closed}${role ? `Running as ${role.join(" and ")}.` : advice}
`);
    },
  );
}

function placeOfKey(data: string): string {
  if (keyFromEnvironment()) return "BACKSTITCH_SECRET_KEY";
  return existsSync(secretKeyFile(data)) ? secretKeyFile(data) : "the one that this store's first server has";
}

export function profileCommand(ref: string, url: string, data: string): string {
  const urlOption = url === "http://127.0.0.1:8080" ? [] : ["--url", url];
  const dataOption = data === DEFAULT_DATA_FOLDER || keyFromEnvironment() ? [] : ["--data", data];
  return commandLine("profile", ref, ...urlOption, ...dataOption);
}
