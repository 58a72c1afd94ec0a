#!/usr/bin/env node
import { Command, InvalidArgumentError, Option } from "commander";
import { UserError } from "../core/errors.ts";
import { StoreUnavailable } from "../core/store.ts";
import { ROLES, type Role } from "../server/roles.ts";
import { VERSION } from "../server/version.ts";
import { backup, restore } from "./backup.ts";
import { check, DEFAULT_CONFIG_FILE, init, loadConfig } from "./config-file.ts";
import { DEFAULT_DATA_FOLDER } from "./data-folder.ts";
import { addExportCommand } from "./export/command.ts";
import { addFireCommand } from "./fire.ts";
import { addImportCommand } from "./import/command.ts";
import { schemaOf } from "./open-store.ts";
import { showProfile } from "./profile.ts";
import { addQueryCommand } from "./query/command.ts";
import { compareWithServer } from "./query/compare.ts";
import { callApi, DEFAULT_PORT, dataOption, withRemoteOptions } from "./remote.ts";
import { addSyncCommand } from "./sync.ts";
import { typesOf } from "./types.ts";

const program = new Command("backstitch")
  .description("A real-time customer profile server: tracker events in, stitched and exact profiles out.")
  .version(VERSION);

const configOption = new Option("--config <file>", `configuration file (default: ./${DEFAULT_CONFIG_FILE})`);

// Only `serve` and `demo` load the server's code, which would nearly double the start-up time of the other commands.
listening(program.command("serve").description("run the server"))
  .addOption(configOption)
  .option("--data <folder>", "where the store and the secret key are kept", DEFAULT_DATA_FOLDER)
  .option("--role <role>", `on a shared store, run only these parts: ${ROLES.join(", ")}`, parseRoles)
  .action(async (options) => (await import("./serve.ts")).serve(options));

listening(
  program.command("demo").description("run the server with an example shop's history and live traffic"),
)
  .option("--data <folder>", "keep the demo's data here (default: a temporary folder)")
  .action(async (options) => (await import("./demo/demo.ts")).demo(options));

program
  .command("init")
  .description(`write a commented ${DEFAULT_CONFIG_FILE}`)
  .argument("[file]")
  .addOption(configOption)
  .action((file, options) => init(file ?? options.config));

program
  .command("check")
  .description("validate a configuration file")
  .argument("[file]")
  .addOption(configOption)
  .option("--against <url>", "also say what the file would change on this running server")
  .addOption(dataOption())
  .action(async (named, { config, against, data }) => {
    const file = named ?? config ?? DEFAULT_CONFIG_FILE;
    check(file);
    if (against !== undefined) await compareWithServer(file, { url: against, data });
  });

program
  .command("schema")
  .description("print what an administrator runs to make the configured store's tables")
  .addOption(configOption)
  .action((options) => console.log(schemaOf(loadConfig(options.config).config.store)));

program
  .command("types")
  .description("print TypeScript types for the configured attributes, audiences, actions and entities")
  .addOption(configOption)
  .action((options) => console.log(typesOf(loadConfig(options.config ?? DEFAULT_CONFIG_FILE).config)));

withRemoteOptions(program.command("profile").description("show a profile from a running server"))
  .argument("<ref>", "type:value, such as user_id:42, or a profile id")
  .option("--at <time>", "as of this ISO 8601 time")
  .option("--json", "print the API's answer")
  .action(showProfile);

addImportCommand(program);
addQueryCommand(program);
addExportCommand(program);

withRemoteOptions(
  program.command("backup").description("save all that cannot be derived, from a running server"),
)
  .argument("<file>")
  .action(backup);

withRemoteOptions(program.command("restore").description("load a backup into a running server's empty store"))
  .argument("<file>")
  .action(restore);

withRemoteOptions(
  program.command("reload").description("have a running server read its configuration again"),
).action(async (remote) => {
  await callApi(remote, "/api/reload", { method: "POST" });
  console.log("The configuration was reloaded.");
});

addFireCommand(program);
addSyncCommand(program);

try {
  await program.parseAsync();
} catch (error) {
  const isSystemError = error instanceof Error && "syscall" in error;
  if (!(error instanceof UserError || error instanceof StoreUnavailable || isSystemError)) throw error;
  console.error(error.message);
  process.exitCode = 1;
}

function listening(command: Command): Command {
  return command
    .option("--host <address>", "address to listen on", "127.0.0.1")
    .option("--port <number>", "port to listen on; 0 picks a free one", parsePort, DEFAULT_PORT);
}

function parsePort(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError("A port is a whole number from 0 to 65535.");
}

function parseRoles(text: string, earlier: Role[] = []): Role[] {
  const roles = text.split(",").map((name) => ROLES.find((role) => role === name.trim().toLowerCase()));
  if (roles.every((role) => role !== undefined)) return [...earlier, ...roles];
  throw new InvalidArgumentError(`Use ${ROLES.join(", ")}, or several with commas between.`);
}
