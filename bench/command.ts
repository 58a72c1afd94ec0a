// Runs the commands that talk to a server, and writes a file for `import` to read.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createWriteStream } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { SECRET_KEY } from "./connection.ts";
import { type Build, nodeArguments } from "./options.ts";
import type { Subject } from "./subject.ts";
import { STANDARD_DAYS, type Traffic } from "./traffic.ts";
import { endedChildrenSeconds, MemoryWatch } from "./usage.ts";

const LINES_PER_WRITE = 1000;
const NEWLINE = 10;

export interface CommandResult {
  /** How many lines it wrote to standard output. */
  lines: number;
  cpuSeconds: number;
  peakMemoryBytes: number;
}

export async function runCommand(build: Build, { port }: Subject, args: string[]): Promise<CommandResult> {
  const env = {
    ...process.env,
    BACKSTITCH_SECRET_KEY: SECRET_KEY,
    BACKSTITCH_URL: `http://127.0.0.1:${port}`,
  };
  const cpuBefore = endedChildrenSeconds();
  const child = spawn(process.execPath, [...nodeArguments(build), ...args], { env });
  let lines = 0;
  let log = "";
  child.stdout.on("data", (bytes: Buffer) => {
    for (let at = bytes.indexOf(NEWLINE); at >= 0; at = bytes.indexOf(NEWLINE, at + 1)) lines++;
  });
  child.stderr.on("data", (text) => {
    log = String(text);
  });
  const memory = new MemoryWatch(child.pid);
  const [code] = await once(child, "close").finally(() => memory.stop());
  assert.equal(code, 0, log);
  return { lines, cpuSeconds: endedChildrenSeconds() - cpuBefore, peakMemoryBytes: memory.peakBytes };
}

/** Resolves to the file's path. */
export async function writeHistory(folder: string, traffic: Traffic, events: number): Promise<string> {
  const file = join(folder, "history.jsonl");
  await pipeline(inChunks(traffic.events(events, STANDARD_DAYS)), createWriteStream(file));
  return file;
}

function* inChunks(lines: Iterable<string>): Generator<string> {
  const chunk: string[] = [];
  for (const line of lines) if (chunk.push(`${line}\n`) === LINES_PER_WRITE) yield chunk.splice(0).join("");
  yield chunk.join("");
}
