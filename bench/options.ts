import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { StoreType } from "./installation.ts";

/** A built checkout of Backstitch. */
export interface Build {
  name: string;
  /** The path of its `backstitch` command. */
  program: string;
  /** Where its processes write their V8 CPU profiles, if they are to write any. */
  profileFolder?: string | undefined;
}

/** What the command line says about how to run a part. */
export interface Options {
  store: StoreType;
  events: number;
  rounds: number;
  /** This checkout, followed by the one that `--against` names. */
  builds: Build[];
  /** The names given with `--contender`. If there are none, every contender runs. */
  contenders: string[];
}

export const THIS_BUILD = "backstitch";
export const OTHER_BUILD = "other";

export function buildIn(checkout: string, name = THIS_BUILD, profiles?: string): Build {
  const program = join(checkout, "dist/cli/main.js");
  assert(existsSync(program), `There is no ${program}. Run "npm run build" in ${checkout}.`);
  return { name, program, profileFolder: profiles && join(profiles, name) };
}

export function nodeArguments({ program, profileFolder }: Build): string[] {
  return profileFolder ? ["--cpu-prof", `--cpu-prof-dir=${profileFolder}`, program] : [program];
}

/** The contenders that `--contender` leaves in. */
export function chosen<Contender extends { name: string }>(
  { contenders }: Options,
  all: Contender[],
): Contender[] {
  const left = all.filter(({ name }) => contenders.length === 0 || contenders.includes(name));
  assert(
    left.length > 0,
    `For this part, --contender takes one of: ${all.map(({ name }) => name).join(", ")}`,
  );
  return left;
}
