import { once } from "node:events";
import { createInterface } from "node:readline";
import type { Command } from "commander";
import type { Answers } from "../api/answers.ts";
import { draftOfSync } from "../core/config/sync-drafts.ts";
import { quote, suggest, UserError } from "../core/errors.ts";
import type { PlannedChange } from "../engine/engine.ts";
import { loadConfig } from "./config-file.ts";
import { callApi, openCall, type Remote, withRemoteOptions } from "./remote.ts";
import { printable } from "./terminal.ts";

interface SyncOptions extends Remote {
  dryRun?: boolean;
  config?: string;
}

export function addSyncCommand(program: Command): void {
  withRemoteOptions(program.command("sync").description("show how far a sync has got, or what it would send"))
    .argument("<name>")
    .option("--dry-run", "print the records that it would add, keep and remove")
    .option("--config <file>", "with --dry-run: try the sync as this file has it, before the server does")
    .action((name: string, options: SyncOptions) =>
      options.dryRun ? dryRun(name, options) : showState(name, options),
    );
}

async function showState(name: string, options: SyncOptions): Promise<void> {
  if (options.config !== undefined) throw new UserError("--config goes with --dry-run.");
  const { state, sent, pending, refused, error } = named(
    (await callApi<Answers["Syncs"]>(options, "/api/syncs")).syncs,
    name,
  );
  console.log(
    printable(
      `${name} is ${state}: ${sent} sent, ${pending} pending, ${refused} refused.${error ? ` ${error}` : ""}`,
    ),
  );
}

async function dryRun(name: string, options: SyncOptions): Promise<void> {
  const config = options.config === undefined ? undefined : loadConfig(options.config).config;
  const body = JSON.stringify({ draft: config && draftOfSync(config, named(config.syncs, name)) });
  const response = await openCall(options, `/api/syncs/${encodeURIComponent(name)}/preview`, {
    method: "POST",
    body,
  });
  const counts = { add: 0, keep: 0, remove: 0 };
  let batch: number | undefined;
  const lines = createInterface({ input: response });
  response.on("close", () => lines.close());
  for await (const line of lines) {
    if (line === "") continue;
    const entry: PlannedChange | { batch: number } = JSON.parse(line);
    if ("batch" in entry) batch = entry.batch;
    else {
      counts[entry.change]++;
      if (!process.stdout.write(`${entry.change} ${printable(JSON.stringify(entry.record))}\n`))
        await once(process.stdout, "drain");
    }
  }
  if (batch === undefined) throw new UserError("The server's answer was cut off, so the list is not whole.");
  const requests = Math.ceil(counts.add / batch) + Math.ceil(counts.remove / batch);
  console.error(
    `It would add ${counts.add}, keep ${counts.keep} and remove ${counts.remove}. Requests: ${requests}. Nothing was sent.`,
  );
}

function named<Item extends { name: string }>(syncs: Item[], name: string): Item {
  const sync = syncs.find((each) => each.name === name);
  if (sync) return sync;
  throw new UserError(
    `There is no sync ${quote(name)}. ${suggest(
      name,
      syncs.map((each) => each.name),
    )}`.trim(),
  );
}
