import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { type Config, compileConfig } from "../core/config/config.ts";
import { isSnowplowClosed, WHY_SNOWPLOW_IS_CLOSED } from "../core/config/senders.ts";
import { parseConfig } from "../core/config/yaml.ts";
import { messageOf, UserError } from "../core/errors.ts";
import { STARTER_CONFIG } from "./starter-config.ts";
import { commandLine } from "./terminal.ts";

export const DEFAULT_CONFIG_FILE = "backstitch.yaml";

const MAX_CONFIG_BYTES = 2 ** 20;

/** If no file is named, the default file is used when it exists. */
export function loadConfig(named: string | undefined): { config: Config; file: string | undefined } {
  const file = named ?? (existsSync(DEFAULT_CONFIG_FILE) ? DEFAULT_CONFIG_FILE : undefined);
  return {
    file,
    config: file === undefined ? compileConfig({}) : parseConfig(readText(file), file, process.env),
  };
}

export function init(file: string = DEFAULT_CONFIG_FILE): void {
  if (existsSync(file)) throw new UserError(`${file} exists already, and was left as it is.`);
  writeFileSync(file, STARTER_CONFIG, { flag: "wx" });
  const options = file === DEFAULT_CONFIG_FILE ? [] : ["--config", file];
  console.log(`Wrote ${file}. Edit it, then run: ${commandLine("serve", ...options)}`);
}

export function check(file: string): void {
  const { config } = loadConfig(file);
  const { identity, definitions, actions, warnings } = config;
  const listed = (items: { name: string }[]): string => items.map(({ name }) => name).join(", ") || "none";
  console.log(`${file} is valid.
  identity types: ${listed(identity.types)}
  attributes:     ${listed(definitions.attributes)}
  audiences:      ${listed(definitions.audiences)}
  actions:        ${listed(actions)}`);
  if (definitions.entityTypes.length > 0) console.log(`  entity types:   ${listed(definitions.entityTypes)}`);
  for (const { name, definitions: own } of definitions.entityTypes)
    console.log(`    ${name}: attributes ${listed(own.attributes)}; audiences ${listed(own.audiences)}`);
  if (isSnowplowClosed(config)) console.log(WHY_SNOWPLOW_IS_CLOSED);
  for (const warning of warnings) console.error(`Warning: ${warning}`);
}

export function readText(file: string): string {
  if (!existsSync(file))
    throw new UserError(`There is no ${file}. To write one, run: ${commandLine("init", file)}`);
  if (statSync(file).size > MAX_CONFIG_BYTES)
    throw new UserError(`${file} is over 1 MB, the limit for a configuration.`);
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(file));
  } catch (error) {
    throw new UserError(`Cannot read ${file} as UTF-8 text: ${messageOf(error)}`);
  }
}
