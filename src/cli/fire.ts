import type { Command } from "commander";
import type { Answers } from "../api/answers.ts";
import { callApi, type Remote, withRemoteOptions } from "./remote.ts";
import { count, printable } from "./terminal.ts";

interface FireOptions extends Remote {
  audience: string;
  run: string;
  dryRun?: boolean;
}

type Counts = Omit<Answers["RunPage"], "next">;

const REASONS: [keyof Counts, string][] = [
  ["done", "already in this run"],
  ["skipped", "outside the action's conditions"],
  ["suppressed", "kept from it by its policy or a cap"],
  ["heldOut", "held out"],
];

export function addFireCommand(program: Command): void {
  withRemoteOptions(
    program.command("fire").description("fire an action for an audience's members, once each"),
  )
    .argument("<action>")
    .requiredOption("--audience <name>", "whose members")
    .requiredOption("--run <name>", "a name for this send; running it again reaches nobody twice")
    .option("--dry-run", "only say how many it would reach")
    .action(fire);
}

async function fire(action: string, options: FireOptions): Promise<void> {
  const foreseen = await passOver(action, options, true);
  const verb = options.dryRun ? "would" : "will";
  console.log(
    printable(
      `${action} ${verb} reach ${count(foreseen.reached)} of the ${count(foreseen.members)} members of ${options.audience}.`,
    ),
  );
  for (const [name, reason] of REASONS)
    if (foreseen[name] > 0) console.log(`  ${count(foreseen[name])} ${reason}`);
  if (options.dryRun) return;
  const { reached } = await passOver(action, options, false);
  console.log(`The server has taken the run, and is sending to ${count(reached)}.`);
}

async function passOver(action: string, options: FireOptions, dryRun: boolean): Promise<Counts> {
  const { audience, run } = options;
  const total: Counts = { members: 0, reached: 0, heldOut: 0, suppressed: 0, skipped: 0, done: 0 };
  for (let cursor: string | null = ""; cursor !== null; ) {
    const call = { method: "POST", body: JSON.stringify({ audience, run, dryRun, cursor }) } as const;
    const page: Answers["RunPage"] = await callApi(
      options,
      `/api/actions/${encodeURIComponent(action)}/fire`,
      call,
    );
    for (const name of Object.keys(total) as (keyof Counts)[]) total[name] += page[name];
    cursor = page.next;
  }
  return total;
}
